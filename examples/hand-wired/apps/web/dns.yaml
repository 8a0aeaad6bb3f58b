apiVersion: externaldns.k8s.io/v1alpha1
kind: DNSEndpoint
metadata:
  name: web
spec:
  endpoints:
  - dnsName: shop.example.com
    recordType: CNAME
    recordTTL: 300
    targets: [edge.example.com]
