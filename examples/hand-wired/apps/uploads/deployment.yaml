apiVersion: apps/v1
kind: Deployment
metadata:
  name: uploads
spec:
  selector:
    matchLabels:
      app: uploads
  template:
    metadata:
      labels:
        app: uploads
    spec:
      containers:
      - name: uploads
        image: nginx:1.27.2
        volumeMounts:
        - name: files
          mountPath: /usr/share/nginx/html
      volumes:
      - name: files
        persistentVolumeClaim:
          claimName: uploads
