apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
labels:
- pairs:
    app.kubernetes.io/name: web
  includeSelectors: true
resources:
- deployment.yaml
- service.yaml
- dns.yaml
