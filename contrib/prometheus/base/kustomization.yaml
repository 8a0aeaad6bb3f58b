apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: monitoring
labels:
- pairs:
    app.kubernetes.io/name: prometheus
  includeSelectors: true
resources:
- rbac.yaml
- deployment.yaml
- service.yaml
configMapGenerator:
- name: prometheus
  files:
  - prometheus.yml
