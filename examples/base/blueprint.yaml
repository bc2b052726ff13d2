# What a platform team publishes: an ingress whose load balancer is described by a few vars.
#
#   bctl values ingress -f examples/base
#   bctl apply -f examples/base --sandbox
#
# ../extends and ../fleet build on it without copying any of it.
apiVersion: bctl/v1
kind: Blueprint
metadata:
  name: base
spec:
  vars:
    domain: example.test
    lb:
      algorithm: round_robin
      internal: false
      ports: [80, 443]
      # Computed after every layer of vars has merged, so these follow an override.
      name: ${{ cluster.name }}-${{ vars.domain | replace(".", "-") | trunc(32) }}
      scheme: ${{ vars.lb.internal | ternary("internal", "internet-facing") }}
  components:
    addons:
      - name: ingress
        namespace: ingress
        chart:
          path: charts/ingress
          values:
            replicas: 2
            service:
              # Without quotes an expression keeps its type: this is a list of numbers.
              ports: ${{ vars.lb.ports }}
              annotations:
                lb.example.test/name: ${{ vars.lb.name }}
                lb.example.test/algorithm: ${{ vars.lb.algorithm }}
                lb.example.test/scheme: ${{ vars.lb.scheme }}
                # With quotes it is a string, as an annotation must be.
                lb.example.test/tls: "${{ 443 in vars.lb.ports }}"
