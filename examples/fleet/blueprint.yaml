# One blueprint for three clusters, of which production gets a change ten minutes after staging.
#
#   bctl validate -f examples/fleet
#   bctl values ingress -f examples/fleet --cluster prod-eu
#   bctl apply -f examples/fleet --cluster staging --sandbox
#
# With the contexts that clusters/ names in your kubeconfig:
#
#   bctl apply -f examples/fleet --all-clusters
#   bctl status -f examples/fleet --all-clusters
apiVersion: bctl/v1
kind: Blueprint
metadata:
  name: fleet
spec:
  extends: [../base/blueprint.yaml]
  vars:
    domain: ${{ cluster.labels.env }}.example.test
    zones: [a]
  clustersFrom: [clusters/*.yaml]
  rollout:
    stages:
      - {name: canary, clusterSelector: env=staging, soak: 10m}
      - {name: prod, clusterSelector: env=prod, parallel: 50%}
  components:
    addons:
      - name: ingress
        chart:
          templatedValues: |
            replicas: ${{ vars.zones | length }}
            service:
              annotations:
              ${% for zone in vars.zones %}
                lb.example.test/zone-${{ loop.index }}: ${{ zone }}
              ${% endfor %}
        overrides:
          - clusterSelector: env=prod
            chart:
              valuesPatch:
                - {op: replace, path: "/env/[name=WORKERS]/value", value: "16"}
