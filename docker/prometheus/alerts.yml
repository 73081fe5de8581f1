# docs/operations.md says what to do about each. They expect the scrape job to be called artunmasked.
groups:
  - name: artunmasked
    rules:
      - alert: ArtUnmaskedDown
        expr: absent(artunmasked_ready == 1)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No replica is ready.

      - alert: ArtUnmaskedReplicaDown
        expr: artunmasked_ready == 0 or up{job="artunmasked"} == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} is not ready, or cannot be scraped."

      - alert: ArtUnmaskedRestarting
        expr: sum by (instance) (increase(artunmasked_restarts_total[15m])) > 2.5
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} keeps replacing its workers."

      - alert: ArtUnmaskedOverloaded
        expr: |
          sum(rate(artunmasked_errors_total{model="intake", code="busy"}[5m]))
            / sum(rate(artunmasked_calls_total{model="screen"}[5m])) > 0.05
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of uploads are refused for want of room."

      - alert: ArtUnmaskedFailing
        expr: |
          sum(rate(artunmasked_errors_total{code=~"internal|gallery|crashed"}[5m]))
            / sum(rate(artunmasked_calls_total[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls fail through the server's fault."

      - alert: ArtUnmaskedSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(artunmasked_upload_seconds_bucket[5m]))) > 10
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: One upload in a hundred takes over 10 s.

      - alert: ArtUnmaskedScoresDrifting
        expr: |
          abs(
            sum(rate(artunmasked_ai_probability_sum[1h])) / sum(rate(artunmasked_ai_probability_count[1h]))
            - sum(rate(artunmasked_ai_probability_sum[1d] offset 1h))
              / sum(rate(artunmasked_ai_probability_count[1d] offset 1h))
          ) > 0.1
          and sum(increase(artunmasked_ai_probability_count[1h])) > 1000
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: The detector's mean score is over 0.1 from that of the day before.

      - alert: ArtUnmaskedGalleryShrank
        expr: min(artunmasked_gallery_works) < 0.9 * max(max_over_time(artunmasked_gallery_works[1h]))
        for: 5m
        labels: {severity: page}
        annotations:
          summary: A replica matches against under 90% of the works that there were in the last hour.

      - alert: ArtUnmaskedMixedVersions
        expr: count(count by (bundle, policy) (artunmasked_build_info)) > 1
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: Replicas differ in their bundle or policy, so a verdict depends on which is asked.

      - alert: ArtUnmaskedCertificateExpiring
        expr: (artunmasked_certificate_expiry_seconds > 0) - time() < 14 * 86400
        labels: {severity: ticket}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within 14 days."
