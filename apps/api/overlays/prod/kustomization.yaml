apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../base
replicas:
- name: api
  count: 3
configMapGenerator:
- name: api
  namespace: shop
  behavior: merge
  literals:
  - PGRST_DB_POOL=20
