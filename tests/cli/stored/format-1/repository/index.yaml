apiVersion: v1
entries:
  remote:
    - {name: remote, version: 1.0.0, urls: [remote-1.0.0.tgz]}
