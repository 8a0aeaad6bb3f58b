apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  template:
    spec:
      containers:
      - name: redis
        image: redis:7.4.1-alpine
        args: [--maxmemory, 48mb, --maxmemory-policy, allkeys-lru]
        ports:
        - name: redis
          containerPort: 6379
        resources:
          requests:
            cpu: 20m
            memory: 64Mi
          limits:
            memory: 64Mi
