apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  template:
    spec:
      priorityClassName: essential
      containers:
      - name: api
        image: postgrest/postgrest:v12.2.3
        envFrom:
        - configMapRef:
            name: postgres-connection
        - configMapRef:
            name: api
        ports:
        - name: http
          containerPort: 3000
        resources:
          requests:
            cpu: 50m
            memory: 128Mi
          limits:
            memory: 128Mi
