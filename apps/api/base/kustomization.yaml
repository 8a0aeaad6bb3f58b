apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
labels:
- pairs:
    app.kubernetes.io/name: api
  includeSelectors: true
resources:
- deployment.yaml
- service.yaml
configMapGenerator:
- name: api
  literals:
  - PGRST_DB_SCHEMAS=public
  - PGRST_DB_POOL=5
  - PGRST_LOG_LEVEL=warn
