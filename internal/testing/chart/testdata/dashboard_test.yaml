# For "promtool test rules", beside the dashboard's queries as recording rules.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: idle targets are neither healthy nor unhealthy
    interval: 1m
    input_series:
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="web",health="healthy"}', values: 2x1}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="web",health="unhealthy"}', values: 0x1}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="web",health="idle"}', values: 8x1}
    promql_expr_test:
      - {expr: 'sum(healthy_targets:0)', eval_time: 1m, exp_samples: [{labels: '{}', value: 2}]}
      - {expr: 'sum(idle_targets:0)', eval_time: 1m, exp_samples: [{labels: '{}', value: 8}]}
      - {expr: 'unhealthy_targets:0', eval_time: 1m, exp_samples: []}

  - name: who spends, while counts of deleted Services appear and end
    interval: 1m
    input_series:
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="web"}', values: 0+15x10}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="quiet"}', values: 900x10}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="old"}', values: 9000x7 stale}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="shop"}', values: 5x7 9005x2}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="previews"}', values: 0+30x10}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="wiki",service_name="web"}', values: 7000x10}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="wiki"}', values: 50x7 stale}
    promql_expr_test:
      - expr: round(requests_a_minute_by_service:0)
        eval_time: 10m
        exp_samples:
          - {labels: '{service_namespace="shop",service_name="web"}', value: 15}
      - expr: round(requests_a_minute_by_namespace:0)
        eval_time: 10m
        exp_samples:
          - {labels: '{service_namespace="shop"}', value: 15}
          - {labels: '{service_namespace="previews"}', value: 30}
