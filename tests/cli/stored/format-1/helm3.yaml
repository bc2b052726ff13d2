---
labels:
  bctl.io/addon: app
  bctl.io/blueprint: stored
  bctl.io/chart: f2b0ed90de4828c6132ee806
  bctl.io/cluster: default
  bctl.io/format: "1"
  bctl.io/options: 2c27a23d4054799c4860cc90
  bctl.io/patches: 8a2f5f12cdce7d45551f9a9c
  bctl.io/ready: "1"
  bctl.io/revision: "1"
  bctl.io/salt: ee76f83316b73e5f86fc84c3
  bctl.io/timeout: "300"
  bctl.io/values: 89cf17499a7c60431f82b9f1
  crd.bctl.io/6fb49d835734a78c6ebe7f48: "true"
  modifiedAt: "1799041972"
  name: app
  owner: helm
  secret.bctl.io/0b22ef7582eb03d506d52ba9: "true"
  secret.bctl.io/3e5aa737eaff941112e41881: "true"
  secret.bctl.io/40e065ec9ea1b9c1f06f4719: "true"
  secret.bctl.io/6d9383caf29ec9e91c1fc055: "true"
  secret.bctl.io/861aaa09c6c635d810b90f90: "true"
  secret.bctl.io/ae4cabf28b65adbcf8e11a74: "true"
  secret.bctl.io/ca137bf518d3742443325840: "true"
  secret.bctl.io/d7852c7b4cde3928897aff07: "true"
  secret.bctl.io/fa8ad3d3314f9583275b1e9b: "true"
  secret.bctl.io/fe1784c8ef201994b66d6414: "true"
  status: deployed
  version: "1"
release:
  name: app
  info:
    first_deployed: "2027-01-04T05:52:51.957530614Z"
    last_deployed: "2027-01-04T05:52:51.957530614Z"
    deleted: ""
    description: Install complete
    status: deployed
  chart:
    metadata:
      name: app
      version: "1.0.0"
      apiVersion: v2
      dependencies:
      - name: remote
        version: "1.0.0"
        repository: https://charts.example.test
        enabled: true
      - name: library
        version: "1.0.0"
        repository: file://../library
        enabled: true
    lock: null
    templates:
    - name: templates/objects.yaml
      data: YXBpVmVyc2lvbjogYXBwcy92MQpraW5kOiBEZXBsb3ltZW50Cm1ldGFkYXRhOiB7bmFtZTogYXBwLCBsYWJlbHM6IHt0aWVyOiB3ZWIsIHNoYXJkOiAiMiJ9LCBhbm5vdGF0aW9uczoge293bmVyOiBzcmV9fQpzcGVjOgogIHNlbGVjdG9yOiB7bWF0Y2hMYWJlbHM6IHthcHA6IGFwcH19CiAgdGVtcGxhdGU6CiAgICBtZXRhZGF0YToge2xhYmVsczoge2FwcDogYXBwfX0KICAgIHNwZWM6CiAgICAgIGNvbnRhaW5lcnM6CiAgICAgICAgLSB7bmFtZTogYXBwLCBpbWFnZTogImFwcDoxIiwgZW52OiBbe25hbWU6IE9MRCwgdmFsdWU6IGF9XX0KICAgICAgICAtIHtuYW1lOiBwcm94eSwgaW1hZ2U6ICJwcm94eToxIn0KICAgICAgICAtIHtuYW1lOiBkZWJ1ZywgaW1hZ2U6ICJkZWJ1ZzoxIn0KLS0tCmFwaVZlcnNpb246IHYxCmtpbmQ6IENvbmZpZ01hcAptZXRhZGF0YToge25hbWU6IGFwcH0KZGF0YToge2E6IG9uZSwgYjogdHdvLCBjOiB0aHJlZSwgZDogZm91cn0KLS0tCmFwaVZlcnNpb246IHYxCmtpbmQ6IFNlY3JldAptZXRhZGF0YToge25hbWU6IGFwcH0Kc3RyaW5nRGF0YToge3sgdG9Kc29uIC5WYWx1ZXMubG9naW5zIH19Ci0tLQphcGlWZXJzaW9uOiB2MQpraW5kOiBTZXJ2aWNlQWNjb3VudAptZXRhZGF0YToge25hbWU6IGFwcH0K
    values:
      library:
        global: {}
      remote:
        config:
          greeting: hello
        global: {}
    schema: null
    files:
    - name: crds/widgets.yaml
      data: YXBpVmVyc2lvbjogYXBpZXh0ZW5zaW9ucy5rOHMuaW8vdjEKa2luZDogQ3VzdG9tUmVzb3VyY2VEZWZpbml0aW9uCm1ldGFkYXRhOiB7bmFtZTogd2lkZ2V0cy5leGFtcGxlLnRlc3QsIGxhYmVsczoge3RpZXI6IGJhc2V9LCBhbm5vdGF0aW9uczoge293bmVyOiBzcmV9fQpzcGVjOgogIGdyb3VwOiBleGFtcGxlLnRlc3QKICBzY29wZTogTmFtZXNwYWNlZAogIG5hbWVzOiB7a2luZDogV2lkZ2V0LCBwbHVyYWw6IHdpZGdldHN9CiAgdmVyc2lvbnM6CiAgICAtIHtuYW1lOiB2MSwgc2VydmVkOiB0cnVlLCBzdG9yYWdlOiB0cnVlLCBzY2hlbWE6IHtvcGVuQVBJVjNTY2hlbWE6IHt0eXBlOiBvYmplY3R9fX0K
  config:
    logins:
      env: hush-IN_VALUES
      filter: hush-from-filter
      secret: hush-from-secret
      sops: hush-from-sops
    remote:
      config:
        hush-IN_KEY: plain
        url: db://app:hush-IN_VALUES@db
  manifest: |
    ---
    # Source: app/templates/objects.yaml
    apiVersion: v1
    kind: Secret
    metadata: {name: app}
    stringData: {"env":"hush-IN_VALUES","filter":"hush-from-filter","secret":"hush-from-secret","sops":"hush-from-sops"}
    ---
    # Source: app/charts/remote/templates/config.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: app-remote}
    data: {"greeting":"hello","hush-IN_KEY":"plain","url":"db://app:hush-IN_VALUES@db"}
    ---
    # Source: app/templates/objects.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: app
      labels:
        mode: "0644"
        debug: "true"
      annotations:
        example.test/port: "80"
    data:
      b: hush-IN_OPERATION
      token: hush-IN_PATCH
      copied: three
      moved: three
    ---
    # Source: app/templates/objects.yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: app
      labels:
        tier: web
        shard: "2"
      annotations:
        owner: sre
    spec:
      selector:
        matchLabels:
          app: app
      template:
        metadata:
          labels:
            app: app
        spec:
          containers:
          - name: app
            image: mirror.example.test/app:hush-IN_IMAGE
            env:
            - name: NEW
              value: "1"
          - name: proxy
            image: proxy@sha256:0123
      replicas: 2
      strategy:
        type: Recreate
  version: 1
  namespace: stored
---
labels:
  bctl.io/addon: options
  bctl.io/blueprint: stored
  bctl.io/chart: fe3565bfc40ffc7f4f04e08f
  bctl.io/cluster: default
  bctl.io/format: "1"
  bctl.io/no-hooks: "true"
  bctl.io/options: 655e0d5f2f20b248af212349
  bctl.io/patches: b8c4e40925f86a86d532526e
  bctl.io/protect: "true"
  bctl.io/ready: "1"
  bctl.io/revision: "1"
  bctl.io/salt: 4b8d2fe91a4857b1808c5cc3
  bctl.io/timeout: "90"
  bctl.io/values: 3507f70f2fc5638d81ce4189
  modifiedAt: "1799041972"
  name: every-option
  needs.bctl.io/app: "true"
  owner: helm
  status: deployed
  version: "1"
release:
  name: every-option
  info:
    first_deployed: "2027-01-04T05:52:52.181711685Z"
    last_deployed: "2027-01-04T05:52:52.181711685Z"
    deleted: ""
    description: Install complete
    status: deployed
  chart:
    metadata:
      name: remote
      version: "1.0.0"
      apiVersion: v2
    lock: null
    templates:
    - name: templates/config.yaml
      data: YXBpVmVyc2lvbjogdjEKa2luZDogQ29uZmlnTWFwCm1ldGFkYXRhOiB7bmFtZToge3sgLlJlbGVhc2UuTmFtZSB9fS1yZW1vdGV9CmRhdGE6IHt7IHRvSnNvbiAuVmFsdWVzLmNvbmZpZyB9fQo=
    values:
      config:
        greeting: hello
    schema: null
    files: null
  manifest: |
    ---
    # Source: remote/templates/config.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: every-option-remote}
    data: {"greeting":"hello"}
  version: 1
  namespace: stored
---
labels:
  bctl.io/addon: from-path
  bctl.io/blueprint: stored
  bctl.io/chart: 3e82c9e8fde93400e68f9c24
  bctl.io/cluster: default
  bctl.io/format: "1"
  bctl.io/options: bf35a31cb5ee9f8e9fbb0a79
  bctl.io/patches: 68f30c843b68b555e3003634
  bctl.io/ready: "1"
  bctl.io/revision: "1"
  bctl.io/salt: 9bd4c8e992b13f4021b4fe91
  bctl.io/timeout: "300"
  bctl.io/values: 99067a2ae245d6bc31856361
  modifiedAt: "1799041971"
  name: from-path
  owner: helm
  status: deployed
  version: "1"
release:
  name: from-path
  info:
    first_deployed: "2027-01-04T05:52:51.924654535Z"
    last_deployed: "2027-01-04T05:52:51.924654535Z"
    deleted: ""
    description: Install complete
    status: deployed
  chart:
    metadata:
      name: manifests
      version: "0.0.0"
      apiVersion: v2
    lock: null
    templates: null
    values: null
    schema: null
    files: null
  manifest: |
    ---
    # Source: manifests/charts/objects/templates/objects.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: from-path
    data:
      z: last
      a: first
  version: 1
  namespace: stored
---
labels:
  bctl.io/addon: from-url
  bctl.io/blueprint: stored
  bctl.io/chart: 2281db5ea82b805993e05251
  bctl.io/cluster: default
  bctl.io/format: "1"
  bctl.io/options: d548e737adae537d455f84df
  bctl.io/patches: ec0fb5c8fb71b2094106b028
  bctl.io/ready: "1"
  bctl.io/revision: "1"
  bctl.io/salt: 6e400948919d58ddb727fb06
  bctl.io/timeout: "300"
  bctl.io/values: 962a3f758de30e2ed873c92a
  modifiedAt: "1799041971"
  name: from-url
  owner: helm
  status: deployed
  version: "1"
release:
  name: from-url
  info:
    first_deployed: "2027-01-04T05:52:51.816306159Z"
    last_deployed: "2027-01-04T05:52:51.816306159Z"
    deleted: ""
    description: Install complete
    status: deployed
  chart:
    metadata:
      name: manifests
      version: "0.0.0"
      apiVersion: v2
    lock: null
    templates: null
    values: null
    schema: null
    files: null
  manifest: |
    ---
    # Source: manifests/charts/objects/templates/objects.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: from-url
  version: 1
  namespace: stored
---
labels:
  bctl.io/addon: inline
  bctl.io/blueprint: stored
  bctl.io/chart: d865ed24acc3a2e664794e6b
  bctl.io/cluster: default
  bctl.io/format: "1"
  bctl.io/options: 0a70f29935d7e5bc64659292
  bctl.io/patches: a06411419894cde07724ee03
  bctl.io/ready: "1"
  bctl.io/revision: "1"
  bctl.io/salt: 3c70fcee48a0057cad58318f
  bctl.io/timeout: "300"
  bctl.io/values: 69a4319d87f34dd2ae7067fb
  modifiedAt: "1799041971"
  name: inline
  owner: helm
  secret.bctl.io/2915bb6c8264a87a2f04d129: "true"
  secret.bctl.io/e56a938b884d0f956eec2c3c: "true"
  status: deployed
  version: "1"
release:
  name: inline
  info:
    first_deployed: "2027-01-04T05:52:51.888797943Z"
    last_deployed: "2027-01-04T05:52:51.888797943Z"
    deleted: ""
    description: Install complete
    status: deployed
  chart:
    metadata:
      name: manifests
      version: "0.0.0"
      apiVersion: v2
    lock: null
    templates: null
    values: null
    schema: null
    files: null
  manifest: |
    ---
    # Source: manifests/charts/objects/templates/objects.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: inline
    data:
      token: hush-IN_MANIFEST
  version: 1
  namespace: stored
---
labels:
  bctl.io/addon: values
  bctl.io/blueprint: stored
  bctl.io/chart: 349337bf79aeaf5b04625971
  bctl.io/cluster: default
  bctl.io/format: "1"
  bctl.io/options: 8403707fc432aebdf03ce2a8
  bctl.io/patches: a2f174a84eff89e01d062dff
  bctl.io/ready: "1"
  bctl.io/revision: "1"
  bctl.io/salt: 6da1b7325672e39aeafa5d20
  bctl.io/timeout: "300"
  bctl.io/values: 5bbc9100f487c355f1fa077b
  modifiedAt: "1799041971"
  name: values
  owner: helm
  secret.bctl.io/3cccd0a0206be7176526f46f: "true"
  secret.bctl.io/df2fc95c76bf4576391ca074: "true"
  status: deployed
  version: "1"
release:
  name: values
  info:
    first_deployed: "2027-01-04T05:52:51.9097321Z"
    last_deployed: "2027-01-04T05:52:51.9097321Z"
    deleted: ""
    description: Install complete
    status: deployed
  chart:
    metadata:
      name: remote
      version: "1.0.0"
      apiVersion: v2
    lock: null
    templates:
    - name: templates/config.yaml
      data: YXBpVmVyc2lvbjogdjEKa2luZDogQ29uZmlnTWFwCm1ldGFkYXRhOiB7bmFtZToge3sgLlJlbGVhc2UuTmFtZSB9fS1yZW1vdGV9CmRhdGE6IHt7IHRvSnNvbiAuVmFsdWVzLmNvbmZpZyB9fQo=
    values:
      config:
        greeting: hello
    schema: null
    files: null
  config:
    config:
      a: uno
      a.b: set
      added: hush-IN_VALUES_PATCH
      copied: two
      late: layer
      moved: two
    gone: null
    list:
    - 2
    - é
    ratio: 1.5
  manifest: |
    ---
    # Source: remote/templates/config.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: values-remote}
    data: {"a":"uno","a.b":"set","added":"hush-IN_VALUES_PATCH","copied":"two","greeting":"hello","late":"layer","moved":"two"}
  version: 1
  namespace: stored
