apiVersion: apps/v1
kind: Deployment
metadata: {name: site}
spec:
  replicas: 1
  strategy: {type: RollingUpdate}
  selector: {matchLabels: {app: site}}
  template:
    metadata: {labels: {app: site, tier: web}}
    spec:
      terminationGracePeriodSeconds: 0
      imagePullSecrets: [{name: pull}]
      volumes: [{name: scratch, emptyDir: {}}]
      containers:
        - name: main
          image: app:1
          env: [{name: MODE, value: stock}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          ports: [{name: web, containerPort: 80, protocol: TCP}]
          volumeMounts: [{name: scratch, mountPath: /tmp}]
          resources: {requests: {cpu: 100m}, limits: {cpu: '1'}}
          readinessProbe: {httpGet: {port: web}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  podManagementPolicy: OrderedReady
  revisionHistoryLimit: 5
  updateStrategy: {type: RollingUpdate}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, image: "db:1"}]}
  volumeClaimTemplates:
    - metadata: {name: data, labels: {chart: db-1}}
      spec: {storageClassName: <id>, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  updateStrategy: {type: RollingUpdate}
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, image: "agent:1"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: seed, labels: {chart: seed-1}}
spec:
  backoffLimit: 2
  completions: 1
  template:
    metadata: {labels: {chart: seed-1}}
    spec: {restartPolicy: Never, containers: [{name: main, image: "job:1", args: [run]}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: 0 3 1 1 *
  suspend: true
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}}}}
---
apiVersion: v1
kind: Service
metadata: {name: door}
spec:
  type: NodePort
  sessionAffinity: ClientIP
  externalTrafficPolicy: Local
  clusterIP: ''
  selector: {app: site}
  ports: [{name: dns, port: 53, protocol: TCP}, {name: web, port: 80, targetPort: web}]
---
apiVersion: v1
kind: Service
metadata: {name: peers}
spec: {type: ClusterIP, clusterIP: None, ports: [{port: 80}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
immutable: true
data: {mode: stock, level: '1'}
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
type: Opaque
immutable: true
stringData: {user: admin, realm: main}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads, labels: {chart: uploads-1}}
spec: {storageClassName: <id>, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: team}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: team}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: <ns>}
provisioner: example.test/disk
reclaimPolicy: Delete
allowVolumeExpansion: true
parameters: {mode: fast}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: <ns>}
value: 5
description: Low
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: site}
spec:
  rules: [{host: site.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: door, port: {number: 80}}}}]}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: site}
spec: {minAvailable: 1, selector: {matchLabels: {app: site}}}
---
apiVersion: <id>.test/v1
kind: Widget
metadata: {name: big}
spec: {size: L, colour: red}
