apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: artunmasked
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: artunmasked}
---
# The metric comes from prometheus-adapter, by the rule in monitoring/adapter.yaml.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: artunmasked
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: artunmasked}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Pods
      pods:
        metric: {name: artunmasked_queue_seconds}
        target: {type: AverageValue, averageValue: 300m}  # about what an upload waits on a CPU at 70% of its peak
  behavior:
    # Queue time grows much faster than load, so following it in proportion would overshoot.
    scaleUp:
      policies:
        - {type: Percent, value: 50, periodSeconds: 120}
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Percent, value: 10, periodSeconds: 300}
