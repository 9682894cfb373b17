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
        # The Operator labels the target with heaptap's own container. That would rename the label that says whose
        # memory a series is about to exported_container.
        - {action: labeldrop, regex: container}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
