replicas: 1
image: nginx:1.29
env:
  - {name: LOG_LEVEL, value: info}
  - {name: WORKERS, value: "4"}
service:
  # LoadBalancer on a cloud. The sandbox has none to wait for.
  type: ClusterIP
  ports: [80]
  annotations:
    lb.example.test/health-check: /
