apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../base
configMapGenerator:
- name: api
  namespace: shop
  behavior: merge
  literals:
  - PGRST_LOG_LEVEL=debug
