apiVersion: apps/v1
kind: Deployment
metadata:
  name: artunmasked
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: artunmasked}
  minReadySeconds: 60  # clients look the name up this often, so they know a new replica before an old one goes
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: artunmasked}
    spec:
      terminationGracePeriodSeconds: 90  # longer than a drain
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would be variables that begin with ARTUNMASKED_
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: artunmasked}
      containers:
        - name: server
          image: artunmasked
          args: [serve, --host, 0.0.0.0, --tls-cert, /tls/tls.crt, --tls-key, /tls/tls.key]
          envFrom:
            - secretRef: {name: artunmasked}
          ports:
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
            - {name: http, containerPort: 8003}
          resources:
            requests: {cpu: "2", memory: 3Gi}
            limits: {cpu: "2", memory: 4Gi}  # the server sizes its thread pools by the limit
          startupProbe:
            httpGet: {path: /v1/live, port: http, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 330
          readinessProbe:
            httpGet: {path: /v1/ready, port: http, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 2
          # Not /v1/ready: the server replaces its own workers, and no restart mends a database.
          livenessProbe:
            httpGet: {path: /v1/live, port: http, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]  # while the services stop sending HTTP here
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: shared-memory, mountPath: /dev/shm}
            - {name: temporary, mountPath: /tmp}
            - {name: caches, mountPath: /data}
      volumes:
        - name: tls
          secret: {secretName: artunmasked-tls, defaultMode: 288}  # 0440
        - name: shared-memory
          emptyDir: {medium: Memory, sizeLimit: 1Gi}  # uploads pass through it
        - name: temporary
          emptyDir: {}
        - name: caches
          emptyDir: {}
