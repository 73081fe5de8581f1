# For the Prometheus Operator.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: artunmasked
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: artunmasked}
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      scheme: https
      authorization:
        credentials: {name: artunmasked, key: ARTUNMASKED_READ_TOKEN}
      tlsConfig:
        serverName: artunmasked
        ca:
          secret: {name: artunmasked-tls, key: ca.crt}
