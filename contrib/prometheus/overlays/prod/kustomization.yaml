apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../base
patches:
- target:
    kind: Deployment
    name: prometheus
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --storage.tsdb.retention.time=30d
