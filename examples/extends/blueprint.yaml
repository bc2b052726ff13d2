# One team's changes to ../base. See which file set each value:
#
#   bctl values ingress -f examples/extends --explain
apiVersion: bctl/v1
kind: Blueprint
metadata:
  name: shop
spec:
  extends: [../base/blueprint.yaml]
  vars:
    # The base computes the load balancer's name and scheme from these.
    domain: shop.example.test
    lb: {internal: true}
  components:
    addons:
      - name: ingress
        chart:
          values:
            replicas: 3
            service:
              annotations:
                # Joins those of the base and of the chart.
                lb.example.test/idle-timeout: "120"
          # A list would replace the chart's own. A patch changes it in place.
          valuesPatch:
            - {op: replace, path: "/env/[name=LOG_LEVEL]/value", value: debug}
            - {op: add, path: /env/-, value: {name: TZ, value: UTC}}
