# Given after compose.yaml. NETWORKS names a folder from `export --backend`, such as /data/networks.
services:
  server:
    image: artunmasked:gpu
    build:
      target: gpu
    command: serve --gallery /data/gallery --device cuda ${NETWORKS:+--networks=${NETWORKS}}
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
