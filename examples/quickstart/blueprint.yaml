# Try it with no cluster of your own:
#
#   bctl apply -f examples/quickstart/blueprint.yaml --sandbox
#
# Then change a var, or delete an addon, and run `bctl plan` with the same flags.
apiVersion: bctl/v1
kind: Blueprint
metadata:
  name: quickstart
spec:
  vars:
    domain: example.test
    replicas: 2
  components:
    addons:
      # Its chart has a CRD, which bctl upgrades with the chart and keeps on removal.
      - name: greeter
        namespace: greeter-system
        chart:
          path: charts/greeter

      # Its chart has a Greeting, so that CRD must be served first.
      - name: web
        namespace: web
        dependsOn: [greeter]
        chart:
          path: charts/web
          values:
            replicas: ${{ vars.replicas }}
            message: Hello from ${{ addon.name }}.${{ vars.domain }}
            # Added to the chart's own annotations, which need not be copied here.
            annotations:
              external-dns.alpha.kubernetes.io/hostname: ${{ addon.name }}.${{ vars.domain }}
        # The chart has no value for tolerations or its image. A patch saves forking it.
        postRenderers:
          - kustomize:
              patchesStrategicMerge:
                - apiVersion: apps/v1
                  kind: Deployment
                  metadata:
                    name: web
                  spec:
                    template:
                      spec:
                        tolerations:
                          - {key: dedicated, value: web, effect: NoSchedule}
              images:
                - {name: nginx, newTag: "1.29"}
