apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: greetings.quickstart.bctl.io
spec:
  group: quickstart.bctl.io
  scope: Namespaced
  names:
    kind: Greeting
    plural: greetings
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Message, type: string, jsonPath: .spec.message}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                message:
                  type: string
