---
labels:
  bctl.io/addon: app
  bctl.io/blueprint: stored
  bctl.io/chart: 8b41e0fdd57a5034a0988a68
  bctl.io/cluster: default
  bctl.io/format: "1"
  bctl.io/options: a96949c03221faa4388fedff
  bctl.io/patches: 79138ea97e844d38db534fa7
  bctl.io/ready: "1"
  bctl.io/revision: "1"
  bctl.io/salt: de3bbdf101aebbb33d6a15ff
  bctl.io/timeout: "300"
  bctl.io/values: 882c5975558d6e8a7d55efb6
  crd.bctl.io/6fb49d835734a78c6ebe7f48: "true"
  modifiedAt: "1799041971"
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
    first_deployed: "2027-01-04T05:52:51.606727396Z"
    last_deployed: "2027-01-04T05:52:51.606727396Z"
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
      modtime: "1970-01-01T00:00:00Z"
    values:
      library:
        global: {}
      remote:
        config:
          greeting: hello
        global: {}
    schema: null
    schemamodtime: "0001-01-01T00:00:00Z"
    files:
    - name: crds/widgets.yaml
      data: YXBpVmVyc2lvbjogYXBpZXh0ZW5zaW9ucy5rOHMuaW8vdjEKa2luZDogQ3VzdG9tUmVzb3VyY2VEZWZpbml0aW9uCm1ldGFkYXRhOiB7bmFtZTogd2lkZ2V0cy5leGFtcGxlLnRlc3QsIGxhYmVsczoge3RpZXI6IGJhc2V9LCBhbm5vdGF0aW9uczoge293bmVyOiBzcmV9fQpzcGVjOgogIGdyb3VwOiBleGFtcGxlLnRlc3QKICBzY29wZTogTmFtZXNwYWNlZAogIG5hbWVzOiB7a2luZDogV2lkZ2V0LCBwbHVyYWw6IHdpZGdldHN9CiAgdmVyc2lvbnM6CiAgICAtIHtuYW1lOiB2MSwgc2VydmVkOiB0cnVlLCBzdG9yYWdlOiB0cnVlLCBzY2hlbWE6IHtvcGVuQVBJVjNTY2hlbWE6IHt0eXBlOiBvYmplY3R9fX0K
      modtime: "1970-01-01T00:00:00Z"
    modtime: "1970-01-01T00:00:00Z"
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
    stringData: {"env": "hush-IN_VALUES", "filter": "hush-from-filter", "secret": "hush-from-secret", "sops": "hush-from-sops"}

    ---
    # Source: app/charts/remote/templates/config.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: app-remote}
    data: {"greeting": "hello", "hush-IN_KEY": "plain", "url": "db://app:hush-IN_VALUES@db"}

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
  apply_method: ssa
---
labels:
  bctl.io/addon: options
  bctl.io/blueprint: stored
  bctl.io/chart: 93aeefe83b499d1957b1a1eb
  bctl.io/cluster: default
  bctl.io/format: "1"
  bctl.io/no-hooks: "true"
  bctl.io/options: 6fc95f85d2aafb25392e8a09
  bctl.io/patches: 0fa23f69cb9ae11c9be0e125
  bctl.io/protect: "true"
  bctl.io/ready: "1"
  bctl.io/revision: "1"
  bctl.io/salt: bde29f4f17577b35f7dba040
  bctl.io/timeout: "90"
  bctl.io/values: 8e3183a03bbafabf5ca99fff
  modifiedAt: "1799041971"
  name: every-option
  needs.bctl.io/app: "true"
  owner: helm
  status: deployed
  version: "1"
release:
  name: every-option
  info:
    first_deployed: "2027-01-04T05:52:51.966075292Z"
    last_deployed: "2027-01-04T05:52:51.966075292Z"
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
      modtime: "1970-01-01T00:00:00Z"
    values:
      config:
        greeting: hello
    schema: null
    schemamodtime: "0001-01-01T00:00:00Z"
    files: null
    modtime: "1970-01-01T00:00:00Z"
  manifest: |+
    ---
    # Source: remote/templates/config.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: every-option-remote}
    data: {"greeting":"hello"}

  version: 1
  namespace: stored
  apply_method: csa
---
labels:
  bctl.io/addon: from-path
  bctl.io/blueprint: stored
  bctl.io/chart: caecaa62d6826e669a58f254
  bctl.io/cluster: default
  bctl.io/format: "1"
  bctl.io/options: f89e11d3cd505a10fe21446f
  bctl.io/patches: 3a4768d070cfd045956e0b9e
  bctl.io/ready: "1"
  bctl.io/revision: "1"
  bctl.io/salt: ba6baaedaa7ac6aaf504cd4a
  bctl.io/timeout: "300"
  bctl.io/values: bfb718022608fbef2ebad81c
  modifiedAt: "1799041971"
  name: from-path
  owner: helm
  status: deployed
  version: "1"
release:
  name: from-path
  info:
    first_deployed: "2027-01-04T05:52:51.577030988Z"
    last_deployed: "2027-01-04T05:52:51.577030988Z"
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
    schemamodtime: "0001-01-01T00:00:00Z"
    files: null
    modtime: "1970-01-01T00:00:00Z"
  manifest: |+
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
  apply_method: ssa
---
labels:
  bctl.io/addon: from-url
  bctl.io/blueprint: stored
  bctl.io/chart: 4651a9f37f7977c2970821b4
  bctl.io/cluster: default
  bctl.io/format: "1"
  bctl.io/options: 4ab13894cca353acf15f9598
  bctl.io/patches: 85a9ccdcb78ac34f2ddc5678
  bctl.io/ready: "1"
  bctl.io/revision: "1"
  bctl.io/salt: b9d91a238ecefe9b74912617
  bctl.io/timeout: "300"
  bctl.io/values: 7bf9e9ade4c9489cfe411e7b
  modifiedAt: "1799041971"
  name: from-url
  owner: helm
  status: deployed
  version: "1"
release:
  name: from-url
  info:
    first_deployed: "2027-01-04T05:52:51.507731972Z"
    last_deployed: "2027-01-04T05:52:51.507731972Z"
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
    schemamodtime: "0001-01-01T00:00:00Z"
    files: null
    modtime: "1970-01-01T00:00:00Z"
  manifest: |+
    ---
    # Source: manifests/charts/objects/templates/objects.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: from-url


  version: 1
  namespace: stored
  apply_method: ssa
---
labels:
  bctl.io/addon: inline
  bctl.io/blueprint: stored
  bctl.io/chart: 9ad8be480043d9546bf6f4bc
  bctl.io/cluster: default
  bctl.io/format: "1"
  bctl.io/options: 239608af12fdc1140bbeac6b
  bctl.io/patches: b2263ef8e76b0f8c0c7bb1e0
  bctl.io/ready: "1"
  bctl.io/revision: "1"
  bctl.io/salt: 9de1a3ebf7f4d56592f90b02
  bctl.io/timeout: "300"
  bctl.io/values: d92fd33bc8f0fa473ac72b48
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
    first_deployed: "2027-01-04T05:52:51.588266706Z"
    last_deployed: "2027-01-04T05:52:51.588266706Z"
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
    schemamodtime: "0001-01-01T00:00:00Z"
    files: null
    modtime: "1970-01-01T00:00:00Z"
  manifest: |+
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
  apply_method: ssa
---
labels:
  bctl.io/addon: values
  bctl.io/blueprint: stored
  bctl.io/chart: 403d974dbb1c3c04d76662da
  bctl.io/cluster: default
  bctl.io/format: "1"
  bctl.io/options: a9e5f8b7c85d3ce503afe42a
  bctl.io/patches: 616bbaddcdddc37a803fc6a8
  bctl.io/ready: "1"
  bctl.io/revision: "1"
  bctl.io/salt: 4d2ad3f8c123a1655b07b48f
  bctl.io/timeout: "300"
  bctl.io/values: d824e7570e8d781a405de9a2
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
    first_deployed: "2027-01-04T05:52:51.592645945Z"
    last_deployed: "2027-01-04T05:52:51.592645945Z"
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
      modtime: "1970-01-01T00:00:00Z"
    values:
      config:
        greeting: hello
    schema: null
    schemamodtime: "0001-01-01T00:00:00Z"
    files: null
    modtime: "1970-01-01T00:00:00Z"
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
  manifest: |+
    ---
    # Source: remote/templates/config.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: values-remote}
    data: {"a":"uno","a.b":"set","added":"hush-IN_VALUES_PATCH","copied":"two","greeting":"hello","late":"layer","moved":"two"}

  version: 1
  namespace: stored
  apply_method: ssa
