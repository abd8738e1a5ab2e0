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
