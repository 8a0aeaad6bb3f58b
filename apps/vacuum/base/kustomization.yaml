apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
labels:
- pairs:
    app.kubernetes.io/name: vacuum
  includeTemplates: true
resources:
- cronjob.yaml
