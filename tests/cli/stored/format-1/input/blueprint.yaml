apiVersion: bctl/v1
kind: Blueprint
metadata: {name: stored}
spec:
  # The port differs in each run, and a mirror is no part of a chart's identity.
  mirrors: {"https://charts.example.test": "<repo>"}
  components:
    addons:
      - name: app
        namespace: stored
        chart:
          path: charts/app
          valuesFrom:
            - sops: sealed.yaml
            - {secretKeyRef: {name: given, key: password}, targetPath: logins.secret}
          values:
            logins:
              env: ${{ env("IN_VALUES") }}
              filter: ${{ "hush-from-filter" | secret }}
            remote:
              config:
                url: db://app:${{ env("IN_VALUES") }}@db
                ${{ env("IN_KEY") }}: plain
        postRenderers:
          - kustomize:
              patchesStrategicMerge:
                - patch.yaml
                - {apiVersion: v1, kind: ServiceAccount, metadata: {name: app}, $patch: delete}
              patches:
                - target:
                    group: apps
                    version: v1
                    kind: Deployment|StatefulSet
                    name: a.*
                    namespace: stored
                    labelSelector: " tier=web,tier==web, tier!=db,tier in (web, db),tier notin (db),shard>1,shard<3"
                    annotationSelector: owner,!legacy
                  patch:
                    spec:
                      replicas: 2
                      strategy: {$patch: replace, type: Recreate}
                      template:
                        spec:
                          $patch: merge
                          tolerations: [{$patch: delete}]
                          containers:
                            - {name: app, env: [{$patch: replace}, {name: NEW, value: "1"}]}
                            - {name: debug, $patch: delete}
                - {target: {kind: Absent}, optional: true, patch: "spec: {ratio: 1.50}"}
              patchesJson6902:
                - target: {kind: ConfigMap, name: app}
                  patch:
                    - {op: test, path: /data/b, value: two}
                    - {op: add, path: /metadata/annotations/example.test~1port, value: 80}
                    - {op: replace, path: /data/b, value: '${{ env("IN_OPERATION") }}'}
                    - {op: copy, from: /data/c, path: /data/copied}
                    - {op: move, from: /data/c, path: /data/moved}
                    - {op: remove, path: /data/d}
          - kustomize:
              images:
                - {name: app, newName: mirror.example.test/app, newTag: '${{ env("IN_IMAGE") }}'}
                - {name: pro.*, digest: "sha256:0123"}

      - name: options
        releaseName: every-option
        namespace: stored
        dependsOn: [app]
        chart: {name: remote, repo: "https://charts.example.test/", version: ~1.0}
        wait: false
        timeout: 90s 500ms
        waitFor:
          - {kind: ConfigMap, name: app}
          - {kind: Deployment, name: app, namespace: stored, condition: Available}
        onFailure: keep
        crds: create
        drift: report
        ignoreDrift: [{target: {kind: ConfigMap}, paths: [/data/a]}]
        protect: true
        chartHooks: false
        test: true
        serverSide: false
        historyMax: 3
        force: true

      - name: values
        namespace: stored
        crds: skip
        drift: ignore
        chart:
          url: https://charts.example.test/remote-1.0.0.tgz
          values: {config: {b: two, a: one, c: three}, ratio: 1.50, gone: null, list: [1, "é"]}
          valuesPatch:
            - {op: test, path: /config/a, value: one}
            - {op: add, path: /config/added, value: '${{ env("IN_VALUES_PATCH") }}'}
            - {op: replace, path: /config/a, value: uno}
            - {op: copy, from: /config/b, path: /config/copied}
            - {op: move, from: /config/b, path: /config/moved}
            - {op: remove, path: /config/c}
        overrides:
          - {clusterSelector: "!env", chart: {values: {config: {late: layer}}}}

      - name: inline
        namespace: stored
        manifest:
          objects:
            - apiVersion: v1
              kind: ConfigMap
              metadata: {name: inline}
              data: {token: '${{ env("IN_MANIFEST") }}'}

      - {name: from-path, namespace: stored, manifest: {path: objects.yaml}}
      - {name: from-url, namespace: stored, manifest: {url: "https://charts.example.test/objects.yaml"}}
