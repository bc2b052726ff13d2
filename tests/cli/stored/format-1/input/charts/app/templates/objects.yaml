apiVersion: apps/v1
kind: Deployment
metadata: {name: app, labels: {tier: web, shard: "2"}, annotations: {owner: sre}}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
        - {name: app, image: "app:1", env: [{name: OLD, value: a}]}
        - {name: proxy, image: "proxy:1"}
        - {name: debug, image: "debug:1"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data: {a: one, b: two, c: three, d: four}
---
apiVersion: v1
kind: Secret
metadata: {name: app}
stringData: {{ toJson .Values.logins }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: app}
