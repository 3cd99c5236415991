groups:
  - name: streamrec
    rules:
      - alert: StreamrecNoWorkerReady
        expr: absent(streamrec_ready == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is taking requests.
      - alert: StreamrecWorkerDown
        expr: up{job="streamrec"} == 0 or streamrec_healthy == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is down, or has lost the broker. Its log says why."
      - alert: StreamrecFallingBehind
        expr: streamrec_lag_events > 100000 and streamrec_ready == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} answers from state that is far behind the stream."
      - alert: StreamrecSlowReplies
        expr: histogram_quantile(0.99, sum by (le) (rate(streamrec_reply_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One reply in a hundred takes over a second.
      - alert: StreamrecRepliesFailing
        expr: >-
          sum(rate(streamrec_replies_total{outcome=~"degraded|expired|internal"}[5m]))
          / sum(rate(streamrec_replies_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of replies are degraded, expired or internal errors.
      - alert: StreamrecPluginOut
        expr: streamrec_plugin_ready == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The plugin {{ $labels.plugin }} isn't answering. See `streamrec plugins`."
      - alert: StreamrecRejecting
        expr: >-
          rate(streamrec_rejected_total[10m])
          > 0.01 * sum without (type) (rate(streamrec_events_total[10m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of events are rejected. The `rejected` topic has the causes.
      - alert: StreamrecSnapshotsFailing
        expr: increase(streamrec_snapshot_failures_total[15m]) > 0
        for: 20m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.store }} snapshots fail, so the old ones keep erased listeners."
      - alert: StreamrecSnapshotOld
        expr: streamrec_snapshot_age_seconds > 3600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has not saved its state for an hour."
