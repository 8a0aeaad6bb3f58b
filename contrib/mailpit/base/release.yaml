# Catches the mail that the shop sends while it is being developed.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: mailpit
  namespace: shop
spec:
  interval: 10m
  chart:
    spec:
      chart: contrib/mailpit/chart
      sourceRef:
        kind: GitRepository
        name: dev
        namespace: flux-system
  values:
    persistence:
      enabled: true
