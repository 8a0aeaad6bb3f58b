apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../common/namespaces/base
- ../../common/priority-classes/base
- ../../common/network-policies/base
- ../../contrib/external-dns/base
- ../../contrib/mailpit/base
- ../../apps/postgres/base
- ../../apps/redis/base
- ../../apps/api/overlays/dev
- ../../apps/web/overlays/dev
