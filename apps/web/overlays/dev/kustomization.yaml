apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../base
patches:
- target:
    kind: DNSEndpoint
  patch: |
    - op: replace
      path: /spec/endpoints/0/dnsName
      value: shop.dev.example.com
