apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../common/namespaces/base
- ../../common/priority-classes/base
- ../../common/network-policies/base
- ../../contrib/external-dns/overlays/prod
- ../../contrib/prometheus/overlays/prod
- ../../apps/postgres/overlays/prod
- ../../apps/redis/base
- ../../apps/api/overlays/prod
- ../../apps/web/overlays/prod
- ../../apps/vacuum/overlays/prod
# Production stays on the release that staging has proven.
images:
- name: ghcr.io/stefanprodan/podinfo
  newTag: 6.7.0
