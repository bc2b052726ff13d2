- name: prod-eu
  kubeContext: prod-eu
  labels: {env: prod}
  varsFrom: [{file: ../sites/eu.yaml}]
- name: prod-us
  kubeContext: prod-us
  labels: {env: prod}
  vars:
    zones: [us-a, us-b]
