# Headless: gRPC keeps one connection, so a cluster IP would send all of a client's calls to one replica.
apiVersion: v1
kind: Service
metadata:
  name: artunmasked
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: artunmasked}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc}
    - {name: http, port: 8003, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: artunmasked-http
spec:
  selector: {app.kubernetes.io/name: artunmasked}
  ports:
    - {name: https, port: 443, targetPort: http}
---
# Triton receives a message of up to 2 GB before it looks at the token, so only chosen pods may reach gRPC.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: artunmasked
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: artunmasked}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {artunmasked-client: "true"}
      ports:
        - port: grpc
    - ports:
        - port: http
        - port: metrics
