# Other apps read this, so it is not generated: its name must not carry a hash.
apiVersion: v1
kind: ConfigMap
metadata:
  name: postgres-connection
data:
  PGHOST: postgres
  PGDATABASE: shop
  PGUSER: postgres
