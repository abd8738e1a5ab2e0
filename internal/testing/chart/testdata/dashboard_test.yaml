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

  - name: a balancer counts once while two leaders' series overlap
    interval: 1m
    input_series:
      - {series: 'robotlb_balancer_monthly_price{namespace="lb",job="robotlb-metrics",pod="a",balancer="edge",type="lb21"}', values: 21x1}
      - {series: 'robotlb_balancer_monthly_price{namespace="lb",job="robotlb-metrics",pod="b",balancer="edge",type="lb21"}', values: 21x1}
      - {series: 'robotlb_balancer_monthly_price{namespace="lb",job="robotlb-metrics",pod="a",balancer="web",type="lb11"}', values: 7x1}
      - {series: 'robotlb_balancer_traffic_bytes{namespace="lb",job="robotlb-metrics",pod="a",balancer="edge",direction="out"}', values: 250x1}
      - {series: 'robotlb_balancer_traffic_bytes{namespace="lb",job="robotlb-metrics",pod="a",balancer="edge",direction="in"}', values: 900x1}
      - {series: 'robotlb_balancer_included_traffic_bytes{namespace="lb",job="robotlb-metrics",pod="a",balancer="edge"}', values: 1000x1}
      - {series: 'robotlb_balancer_open_connections{namespace="lb",job="robotlb-metrics",pod="a",balancer="edge"}', values: 10000x1}
      - {series: 'robotlb_balancer_connections_limit{namespace="lb",job="robotlb-metrics",pod="a",balancer="edge"}', values: 20000x1}
    promql_expr_test:
      - {expr: 'sum(monthly_price:0)', eval_time: 1m, exp_samples: [{labels: '{}', value: 28}]}
      - {expr: 'sum(included_traffic_used:0)', eval_time: 1m, exp_samples: [{labels: '{}', value: 0.25}]}
      - {expr: 'sum(connections_used:0)', eval_time: 1m, exp_samples: [{labels: '{}', value: 0.5}]}
