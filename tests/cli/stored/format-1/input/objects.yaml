apiVersion: v1
kind: ConfigMap
metadata: {name: from-path}
data: {z: last, a: first}
