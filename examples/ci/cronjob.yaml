# Applies a Git repository's blueprint from inside the cluster, every ten minutes. Fill in the image, REPOSITORY and
# CLUSTER, and install this with kubectl. For a private repository:
#
#   kubectl create secret generic git -n bctl-system --from-literal=credentials=https://USER:TOKEN@HOST
apiVersion: v1
kind: Namespace
metadata: {name: bctl-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: bctl, namespace: bctl-system}
---
# Addons bring CRDs and roles of their own. With `spec.scope`, the Role in docs/safety.md is enough.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bctl}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: bctl, namespace: bctl-system}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: bctl, namespace: bctl-system}
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # The next run is the retry.
      backoffLimit: 0
      template:
        spec:
          serviceAccountName: bctl
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: bctl
              image: ghcr.io/OWNER/bctl:v0.1.0
              env:
                - {name: REPOSITORY, value: "https://git.example.com/platform.git"}
                # An entry of `spec.clusters`, or `default` if there are none.
                - {name: CLUSTER, value: default}
                - {name: HOME, value: /tmp}
              command:
                - sh
                - -ec
                - |
                  cd "$(mktemp -d)"
                  git -c credential.helper='store --file /etc/git/credentials' clone --quiet --depth 1 "$REPOSITORY" .
                  exec bctl apply --cluster "$CLUSTER" --context in-cluster
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
                - {name: git, mountPath: /etc/git}
          volumes:
            - {name: tmp, emptyDir: {}}
            - {name: git, secret: {secretName: git, optional: true}}
