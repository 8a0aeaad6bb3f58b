apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../base
patches:
- target:
    kind: CronJob
    name: vacuum
  patch: |
    - op: replace
      path: /spec/schedule
      value: 30 3 * * *
