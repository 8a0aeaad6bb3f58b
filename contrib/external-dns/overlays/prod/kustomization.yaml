apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../base
configMapGenerator:
- name: external-dns
  namespace: dns
  behavior: merge
  literals:
  - EXTERNAL_DNS_POLICY=upsert-only
