apiVersion: v1
kind: Service
metadata:
  name: prometheus
spec:
  ports:
  - name: http
    port: 9090
    targetPort: http
