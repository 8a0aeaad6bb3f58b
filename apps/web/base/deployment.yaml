apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      priorityClassName: essential
      containers:
      - name: web
        image: ghcr.io/stefanprodan/podinfo:6.7.1
        command: [./podinfo]
        args:
        - --port-metrics=9797
        - --backend-url=http://api:3000
        - --cache-server=tcp://redis:6379
        ports:
        - name: http
          containerPort: 9898
        - name: metrics
          containerPort: 9797
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
          limits:
            memory: 64Mi
