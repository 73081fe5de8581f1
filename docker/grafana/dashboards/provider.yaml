apiVersion: 1

providers:
  - name: ArtUnmasked
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
