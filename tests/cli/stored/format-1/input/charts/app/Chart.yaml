apiVersion: v2
name: app
version: 1.0.0
dependencies:
  - {name: remote, version: 1.0.0, repository: "https://charts.example.test"}
  - {name: library, version: 1.0.0, repository: "file://../library"}
