# For `promtool test rules`: the machine "bad" has every problem, and "good" has none.
rule_files: [../../../config/prometheus-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="profd",instance="bad"}', values: 0x40}
      - {series: 'up{job="profd",instance="good"}', values: 1x40}
      - {series: 'profd_samples_taken_total{instance="bad"}', values: 0+1000x40}
      - {series: 'profd_samples_taken_total{instance="good"}', values: 0+1000x40}
      - {series: 'profd_samples_lost_total{instance="bad",reason="ring full"}', values: 0+50x40}
      - {series: 'profd_samples_lost_total{instance="good",reason="ring full"}', values: 0+1x40}
      - {series: 'profd_history_problem{instance="bad",kind="damaged"}', values: 1x40}
      - {series: 'profd_history_problem{instance="good",kind="damaged"}', values: 0x40}
      - {series: 'profd_limited{instance="bad"}', values: 1x40}
      - {series: 'profd_limited{instance="good"}', values: 0x40}
      - {series: 'profd_push_dropped_total{instance="bad"}', values: 0+1x40}
      - {series: 'profd_push_dropped_total{instance="good"}', values: 3x40}
      - {series: 'profd_run_queue_delay_seconds_bucket{instance="bad",le="0.01"}', values: 0+1x40}
      - {series: 'profd_run_queue_delay_seconds_bucket{instance="bad",le="1"}', values: 0+100x40}
      - {series: 'profd_run_queue_delay_seconds_bucket{instance="bad",le="+Inf"}', values: 0+100x40}
      - {series: 'profd_run_queue_delay_seconds_bucket{instance="good",le="0.01"}', values: 0+100x40}
      - {series: 'profd_run_queue_delay_seconds_bucket{instance="good",le="+Inf"}', values: 0+100x40}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{instance="bad"}', value: 6}
