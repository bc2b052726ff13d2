# One file for three clusters.
#
#   bctl validate -f examples/fleet
#   bctl values ingress -f examples/fleet --cluster prod-eu
#   bctl apply -f examples/fleet --cluster staging --sandbox
#
# With the contexts below in your kubeconfig:
#
#   bctl apply -f examples/fleet --cluster-selector env=prod --parallel-clusters 2
apiVersion: bctl/v1
kind: Blueprint
metadata:
  name: fleet
spec:
  extends: [../base/blueprint.yaml]
  vars:
    domain: ${{ cluster.labels.env }}.example.test
    zones: [a]
  clusters:
    - name: staging
      kubeContext: staging
      labels: {env: staging}
      vars:
        lb: {internal: true, ports: [80]}
    - name: prod-eu
      kubeContext: prod-eu
      labels: {env: prod}
      varsFrom: [{file: sites/eu.yaml}]
    - name: prod-us
      kubeContext: prod-us
      labels: {env: prod}
      vars:
        zones: [us-a, us-b]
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
