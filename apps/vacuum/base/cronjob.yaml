apiVersion: batch/v1
kind: CronJob
metadata:
  name: vacuum
spec:
  schedule: 30 3 * * 0
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          priorityClassName: background
          restartPolicy: OnFailure
          containers:
          - name: vacuum
            image: postgres:17.2-alpine
            command: [vacuumdb, --analyze]
            envFrom:
            - configMapRef:
                name: postgres-connection
