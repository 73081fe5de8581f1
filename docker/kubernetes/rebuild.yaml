# Before an image with a new bundle is rolled out: put its name below, `kubectl create -f` this, and let it finish.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: artunmasked-rebuild-
spec:
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: OnFailure  # it goes on where it stopped
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: rebuild
          image: artunmasked:cpu
          args: [gallery, rebuild, $(ARTUNMASKED_GALLERY)]
          envFrom:
            - secretRef: {name: artunmasked}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
