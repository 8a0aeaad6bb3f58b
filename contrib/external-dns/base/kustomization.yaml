apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: dns
labels:
- pairs:
    app.kubernetes.io/name: external-dns
  includeSelectors: true
resources:
- crd.yaml
- rbac.yaml
- deployment.yaml
configMapGenerator:
- name: external-dns
  literals:
  - EXTERNAL_DNS_SOURCE=crd
  - EXTERNAL_DNS_PROVIDER=inmemory
  - EXTERNAL_DNS_POLICY=sync
