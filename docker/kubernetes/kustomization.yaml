# kubectl apply -k docker/kubernetes, once the two secrets of docs/operations.md exist.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - network.yaml
  - scaling.yaml
images:
  - name: artunmasked
    newName: artunmasked  # where you pushed the image
    newTag: cpu
