groups:
  - name: profd
    rules:
      - alert: ProfdDown
        expr: up{job="profd"} == 0
        for: 5m
        annotations:
          summary: "profd on {{ $labels.instance }} does not answer"

      - alert: ProfdLosingSamples
        expr: >
          sum without (reason) (rate(profd_samples_lost_total[10m]))
          / rate(profd_samples_taken_total[10m]) > 0.01
        for: 10m
        annotations:
          summary: "profd on {{ $labels.instance }} loses over 1% of its samples; profctl status says why"

      - alert: ProfdHistoryProblem
        expr: profd_history_problem == 1
        for: 5m
        annotations:
          summary: "profd's history on {{ $labels.instance }} has a problem: {{ $labels.kind }}"

      - alert: ProfdAtItsLimits
        expr: profd_limited == 1
        for: 30m
        annotations:
          summary: "profd on {{ $labels.instance }} gives up detail to stay within limits.memory or limits.cpu"

      - alert: ProfdPushDropping
        expr: increase(profd_push_dropped_total[15m]) > 0
        annotations:
          summary: "profiles from {{ $labels.instance }} are not reaching their server"

      - alert: RunQueueDelayHigh
        expr: histogram_quantile(0.99, rate(profd_run_queue_delay_seconds_bucket[5m])) > 0.05
        for: 15m
        annotations:
          summary: "threads on {{ $labels.instance }} wait over 50 ms for a CPU; see profctl top --type runnable"
