maxMessages: 500
persistence:
  enabled: false
  size: 1Gi
