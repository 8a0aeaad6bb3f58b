apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnsendpoints.externaldns.k8s.io
  annotations:
    # The API server demands this annotation of every group under k8s.io.
    api-approved.kubernetes.io: unapproved, a reduced schema for the sample platform
spec:
  group: externaldns.k8s.io
  scope: Namespaced
  names:
    kind: DNSEndpoint
    listKind: DNSEndpointList
    plural: dnsendpoints
    singular: dnsendpoint
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              endpoints:
                type: array
                items:
                  type: object
                  required: [dnsName, recordType, targets]
                  properties:
                    dnsName:
                      type: string
                    recordType:
                      type: string
                    recordTTL:
                      type: integer
                    targets:
                      type: array
                      items:
                        type: string
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
