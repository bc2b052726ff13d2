apiVersion: v1
kind: ConfigMap
metadata: {name: app, namespace: stored, labels: {mode: 0644, debug: true}}
data: {a: null, token: '${{ env("IN_PATCH") }}'}
