zones: [eu-a, eu-b, eu-c]
lb:
  algorithm: least_connections
