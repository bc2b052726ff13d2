apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.test
  labels:
    tier: base
  annotations:
    bctl.io/digest: 67e33ea96a87a878cd55bbf7
    bctl.io/fields: "{\"metadata\":{\"annotations\":{\"owner\":1},\"labels\":{\"tier\":1}},\"spec\":{\"group\":1,\"names\":{\"kind\":1,\"plural\":1},\"scope\":1,\"versions\":1}}"
    owner: sre
spec:
  group: example.test
  scope: Namespaced
  names:
    kind: Widget
    plural: widgets
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
