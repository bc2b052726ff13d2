name: staging
kubeContext: staging
labels: {env: staging}
vars:
  lb: {internal: true, ports: [80]}
