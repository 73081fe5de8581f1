# For `promtool test rules`.
rule_files: [../../docker/prometheus/alerts.yml]

tests:
  - name: a healthy server, with bad files, a backfill, one restart and a short upgrade
    interval: 1m
    input_series:
      - {series: 'up{job="artunmasked", instance="a"}', values: 1x240}
      - {series: 'artunmasked_ready{instance="a"}', values: 1x20 0 1x220}
      - {series: 'artunmasked_restarts_total{instance="a", cause="died"}', values: 0x20 1x220}
      - {series: 'artunmasked_calls_total{model="screen"}', values: 0+1000x240}
      - {series: 'artunmasked_errors_total{model="intake", code="truncated"}', values: 0+200x240}
      - {series: 'artunmasked_errors_total{model="intake", code="deferred"}', values: 0+300x240}
      - {series: 'artunmasked_errors_total{model="intake", code="busy"}', values: 0+10x240}
      - {series: 'artunmasked_errors_total{model="decide", code="internal"}', values: 0+1x240}
      - {series: 'artunmasked_upload_seconds_bucket{le="5.0"}', values: 0+497x240}
      - {series: 'artunmasked_upload_seconds_bucket{le="20.0"}', values: 0+500x240}
      - {series: 'artunmasked_upload_seconds_bucket{le="+Inf"}', values: 0+500x240}
      - {series: artunmasked_ai_probability_count, values: 0+500x240}
      - {series: artunmasked_ai_probability_sum, values: 0+100x120 12120+120x120}
      - {series: 'artunmasked_gallery_works{instance="a"}', values: 1000x20 950x220}
      - {series: 'artunmasked_build_info{bundle="1", policy="1"}', values: 1x30}
      - {series: 'artunmasked_build_info{bundle="2", policy="1"}', values: _x10 1x230}
      - {series: 'artunmasked_certificate_expiry_seconds{instance="a"}', values: 0x240}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[4h])', eval_time: 4h, exp_samples: []}

  - name: one replica is not ready, and then the other vanishes
    interval: 1m
    input_series:
      - {series: 'artunmasked_ready{instance="a"}', values: 0x30}
      - {series: 'artunmasked_ready{instance="b"}', values: 1x10 stale}
      - {series: 'up{job="artunmasked", instance="b"}', values: 1x10 0x20}
    alert_rule_test:
      - {alertname: ArtUnmaskedDown, eval_time: 10m, exp_alerts: []}
      - alertname: ArtUnmaskedDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: No replica is ready.}
      - alertname: ArtUnmaskedReplicaDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations: {summary: "a is not ready, or cannot be scraped."}
          - exp_labels: {severity: ticket, instance: b, job: artunmasked}
            exp_annotations: {summary: "b is not ready, or cannot be scraped."}

  - name: a struggling server
    interval: 1m
    input_series:
      - {series: 'artunmasked_restarts_total{instance="a", cause="died"}', values: 0x8 1 2x10}
      - {series: 'artunmasked_restarts_total{instance="a", cause="hung"}', values: 0x12 1x8}
      - {series: 'artunmasked_calls_total{model="screen"}', values: 0+1000x20}
      - {series: 'artunmasked_errors_total{model="intake", code="busy"}', values: 0+250x20}
      - {series: 'artunmasked_errors_total{model="decide", code="gallery"}', values: 0+20x20}
      - {series: 'artunmasked_upload_seconds_bucket{le="10.0"}', values: 0+450x20}
      - {series: 'artunmasked_upload_seconds_bucket{le="20.0"}', values: 0+500x20}
      - {series: 'artunmasked_upload_seconds_bucket{le="+Inf"}', values: 0+500x20}
    alert_rule_test:
      - {alertname: ArtUnmaskedRestarting, eval_time: 12m, exp_alerts: []}
      - alertname: ArtUnmaskedRestarting
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations: {summary: a keeps replacing its workers.}
      - alertname: ArtUnmaskedOverloaded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: 25% of uploads are refused for want of room.}
      - alertname: ArtUnmaskedFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "2% of calls fail through the server's fault."}
      - alertname: ArtUnmaskedSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: One upload in a hundred takes over 10 s.}

  - name: slow troubles
    interval: 1m
    input_series:
      - {series: artunmasked_ai_probability_count, values: 0+500x240}
      - {series: artunmasked_ai_probability_sum, values: 0+100x180 18300+300x60}
      - {series: 'artunmasked_gallery_works{instance="a"}', values: 1000x240}
      - {series: 'artunmasked_gallery_works{instance="b"}', values: 1000x20 600x220}
      - {series: 'artunmasked_build_info{bundle="1", policy="1"}', values: 1x240}
      - {series: 'artunmasked_build_info{bundle="1", policy="2"}', values: 1x240}
      - {series: 'artunmasked_certificate_expiry_seconds{instance="a"}', values: 1213200x240}  # 14 days and an hour
    alert_rule_test:
      - alertname: ArtUnmaskedScoresDrifting
        eval_time: 4h
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "The detector's mean score is over 0.1 from that of the day before."}
      - alertname: ArtUnmaskedGalleryShrank
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: A replica matches against under 90% of the works that there were in the last hour.}
      - alertname: ArtUnmaskedMixedVersions
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "Replicas differ in their bundle or policy, so a verdict depends on which is asked."}
      - {alertname: ArtUnmaskedCertificateExpiring, eval_time: 30m, exp_alerts: []}
      - alertname: ArtUnmaskedCertificateExpiring
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations: {summary: The certificate of a expires within 14 days.}
