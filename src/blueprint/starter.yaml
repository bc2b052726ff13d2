# `bctl plan` shows what this file would change, and `bctl apply` does it.
# Add `--sandbox` to either to use a throwaway local cluster.
#
# For completion in your editor, run `bctl schema > blueprint.schema.json` and
# add the comment `yaml-language-server: $schema=blueprint.schema.json` on top.
apiVersion: bctl/v1
kind: Blueprint
metadata:
  # The owner of the releases. Keep it, and give other blueprints other names.
  name: "NAME"
spec:
  # Variables for templates. Try: bctl plan --var greeting=Hi
  vars:
    greeting: Hello

  # One file can serve several clusters; choose one with `--cluster`.
  # Without this list, bctl uses your current kubeconfig context.
  # clusters:
  #   - {name: staging, kubeContext: staging, labels: {env: staging}}
  #   - {name: prod, kubeContext: prod, labels: {env: prod}}

  components:
    # Each addon is one Helm release. Delete an addon, and apply removes it.
    addons:
      - name: hello
        namespace: "NAME"
        manifest:
          objects:
            - apiVersion: v1
              kind: ConfigMap
              metadata:
                name: hello
              data:
                message: ${{ vars.greeting }} from the cluster ${{ cluster.name }}

      # A chart from a repository. Set `enabled` to true to install it.
      - name: grafana
        enabled: false
        namespace: monitoring
        dependsOn: [hello]
        chart:
          name: grafana
          repo: https://grafana.github.io/helm-charts
          version: 6.58.7
          values:
            replicas: 1
        overrides:
          - clusterSelector: env=prod
            chart:
              values:
                replicas: 2
