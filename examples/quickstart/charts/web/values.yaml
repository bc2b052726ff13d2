replicas: 1
message: Hello
# For the Service.
annotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "80"
