# For the Prometheus Operator. Add the labels that your Prometheus's podMonitorSelector asks for.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: heaptap
  namespace: heaptap
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: heaptap
  # Makes the job "heaptap".
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: http
      relabelings:
        # The Operator labels the target with heaptap's own container, pod and namespace. They would pass for those of
        # the process that a series is about, whose own label would become exported_container.
        - {action: labeldrop, regex: container|pod|namespace}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
