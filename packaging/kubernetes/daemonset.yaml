apiVersion: v1
kind: Namespace
metadata:
  name: heaptap
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: heaptap
  namespace: heaptap
data:
  # The keys are the long flags of `heaptap daemon --help`.
  heaptap.conf: |
    listen = :9742
    #auto = true
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: heaptap
  namespace: heaptap
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: heaptap
  template:
    metadata:
      labels:
        app.kubernetes.io/name: heaptap
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9742"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {operator: Exists, effect: NoSchedule}
      containers:
        - name: heaptap
          image: localhost/heaptap:latest # replace with the image that you pushed, for your nodes' CPU
          imagePullPolicy: IfNotPresent
          args: [daemon, --config, /etc/heaptap/heaptap.conf]
          ports:
            - {name: http, containerPort: 9742}
          securityContext:
            # docs/running-the-daemon.md says what fails without each.
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, IPC_LOCK, SYS_RESOURCE, SYS_NICE, SYSLOG]
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The runtimes' own profiles keep a container from reading any process outside it.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          # No CPU limit: a throttled daemon is late to pause its probes.
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 3Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/heaptap, readOnly: true}
            - {name: run, mountPath: /run}
      volumes:
        - {name: config, configMap: {name: heaptap}}
        - {name: run, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
---
# The port has no authentication, and shows the names of every process and function on the node.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: heaptap
  namespace: heaptap
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 9742
