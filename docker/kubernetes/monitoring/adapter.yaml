# Values for the prometheus-adapter chart: each pod's mean time in queues, and zero for one with no uploads.
rules:
  custom:
    - seriesQuery: artunmasked_queue_seconds_count{namespace!="", pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name:
        matches: ^(.*)_count$
        as: ${1}
      metricsQuery: |
        sum by (<<.GroupBy>>) (rate(artunmasked_queue_seconds_sum{<<.LabelMatchers>>}[2m]))
          / clamp_min(sum by (<<.GroupBy>>) (rate(artunmasked_queue_seconds_count{<<.LabelMatchers>>}[2m])), 0.001)
