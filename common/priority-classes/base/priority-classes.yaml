apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: essential
value: 100000
description: The shop cannot take orders without these pods.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: background
value: -100
preemptionPolicy: Never
description: Work that can wait for free capacity.
