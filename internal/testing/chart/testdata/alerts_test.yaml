# For "promtool test rules", beside the rules of the release "robotlb" in the namespace "lb".
# Each case lists all that fires, so it also shows that the other alerts keep quiet.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a leader, a standby, and another release in trouble
    interval: 1m
    input_series:
      - {series: 'up{namespace="lb",job="robotlb-metrics",pod="a"}', values: 1x90}
      - {series: 'up{namespace="lb",job="robotlb-metrics",pod="b"}', values: 0x90}
      - {series: 'leader_election_master_status{namespace="lb",job="robotlb-metrics",pod="a"}', values: 1x90}
      - {series: 'leader_election_master_status{namespace="lb",job="robotlb-metrics",pod="c"}', values: 0x90}
      - {series: 'robotlb_service_ready{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="web"}', values: 1x78 0x11}
      - {series: 'robotlb_service_ready{namespace="other",job="robotlb-metrics",service_namespace="shop",service_name="db"}', values: 0x90}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="web",health="healthy"}', values: 0x90}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="web",health="unhealthy"}', values: 0x90}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="web",health="unknown"}', values: 3x90}
      - {series: 'robotlb_gate_closed{namespace="lb",job="robotlb-metrics"}', values: 0x84 1 0x4}
      - {series: 'robotlb_hetzner_budget_remaining{namespace="lb",job="robotlb-metrics"}', values: 360x90}
      - {series: 'robotlb_hetzner_budget_limit{namespace="lb",job="robotlb-metrics"}', values: 3600x90}
      - {series: 'robotlb_hetzner_requests_total{namespace="lb",job="robotlb-metrics",status="200"}', values: 0+2x90}
      - {series: 'robotlb_hetzner_requests_total{namespace="lb",job="robotlb-metrics",status="422"}', values: 0+9x90}
      - {series: 'robotlb_hetzner_requests_total{namespace="lb",job="robotlb-metrics",status="503"}', values: 0+1x90}
      - {series: 'robotlb_orphaned_balancers{namespace="lb",job="robotlb-metrics"}', values: 0x90}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 90m, exp_samples: []}

  - name: nothing answers
    interval: 1m
    input_series:
      - {series: 'up{namespace="lb",job="robotlb-metrics"}', values: 0x20}
      - {series: 'up{namespace="other",job="robotlb-metrics"}', values: 1x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 9m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="RobotlbDown"}', value: 1}

  - name: Services in trouble
    interval: 1m
    input_series:
      - {series: 'up{namespace="lb",job="robotlb-metrics"}', values: 1x40}
      - {series: 'robotlb_service_ready{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="web"}', values: 0x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="dead",health="healthy"}', values: 0x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="dead",health="unhealthy"}', values: 3x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="limping",health="healthy"}', values: 2x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="limping",health="unhealthy"}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname, service_name) (ALERTS{alertstate="firing"})
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="RobotlbServiceNotReady",service_name="web"}', value: 1}
          - {labels: '{alertname="RobotlbNoHealthyTargets",service_name="dead"}', value: 1}
          - {labels: '{alertname="RobotlbUnhealthyTargets",service_name="limping"}', value: 1}
    alert_rule_test:
      - alertname: RobotlbServiceNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lb, job: robotlb-metrics, service_namespace: shop, service_name: web}
            exp_annotations:
              summary: A Service's balancer is not up to date.
              description: For the cause, run kubectl -n shop describe service web

  - name: a pause is no fault until it lasts, also across a restart
    interval: 1m
    input_series:
      - {series: 'up{namespace="lb",job="robotlb-metrics"}', values: 1x70}
      - {series: 'robotlb_service_ready{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="web"}', values: 0x70}
      - {series: 'robotlb_service_paused{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="web"}', values: 1x30 stale _ 1x37}
    promql_expr_test:
      - expr: count by (alertname, service_name) (ALERTS{alertstate="firing"})
        eval_time: 55m
        exp_samples: []
      - expr: count by (alertname, service_name) (ALERTS{alertstate="firing"})
        eval_time: 61m
        exp_samples:
          - {labels: '{alertname="RobotlbServicePaused",service_name="web"}', value: 1}

  - name: idle targets are no fault, unless there are no others
    interval: 1m
    input_series:
      - {series: 'up{namespace="lb",job="robotlb-metrics"}', values: 1x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="fine",health="healthy"}', values: 2x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="fine",health="unhealthy"}', values: 0x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="fine",health="idle"}', values: 8x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="unchecked",health="healthy"}', values: 0x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="unchecked",health="unknown"}', values: 2x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="unchecked",health="idle"}', values: 8x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="podless",health="healthy"}', values: 0x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="podless",health="unhealthy"}', values: 0x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="podless",health="unknown"}', values: 0x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="podless",health="idle"}', values: 10x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="blocked",health="healthy"}', values: 0x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="blocked",health="unhealthy"}', values: 2x40}
      - {series: 'robotlb_service_targets{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="blocked",health="idle"}', values: 8x40}
    promql_expr_test:
      - expr: count by (alertname, service_name) (ALERTS{alertstate="firing"})
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="RobotlbNoHealthyTargets",service_name="podless"}', value: 1}
          - {labels: '{alertname="RobotlbNoHealthyTargets",service_name="blocked"}', value: 1}

  - name: the budget is spent, and the gate opens only to probe
    interval: 1m
    input_series:
      - {series: 'up{namespace="lb",job="robotlb-metrics"}', values: 1x20}
      - {series: 'robotlb_gate_closed{namespace="lb",job="robotlb-metrics"}', values: 1x4 0 1x4 0 1x8}
      - {series: 'robotlb_hetzner_budget_remaining{namespace="lb",job="robotlb-metrics"}', values: 359x20}
      - {series: 'robotlb_hetzner_budget_limit{namespace="lb",job="robotlb-metrics"}', values: 3600x20}
      - {series: 'robotlb_hetzner_requests_total{namespace="lb",job="robotlb-metrics",status="429"}', values: 0+1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="RobotlbRateLimited"}', value: 1}
          - {labels: '{alertname="RobotlbBudgetLow"}', value: 1}
    alert_rule_test:
      - alertname: RobotlbBudgetLow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lb, job: robotlb-metrics}
            exp_annotations:
              summary: Less than a tenth of the Hetzner request budget is left.
              description: |-
                Changes to balancers may be delayed. Every token of the project draws on the budget.
                No namespace stands out in the past hour. Unless robotlb_hetzner_requests_total rises fast, look at the project's other tools.

  - name: the budget alert names who spends, also when counts of deleted Services appear and end
    interval: 1m
    input_series:
      - {series: 'robotlb_hetzner_budget_remaining{namespace="lb",job="robotlb-metrics"}', values: 100x70}
      - {series: 'robotlb_hetzner_budget_limit{namespace="lb",job="robotlb-metrics"}', values: 3600x70}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="web"}', values: 0+20x70}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="api"}', values: 0+1x70}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="shop",service_name="quiet"}', values: 900x70}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="previews"}', values: 0+30x70}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="blog",service_name="old"}', values: 9000x39 stale}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="blog"}', values: 5x39 9005x30}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="wiki",service_name="web"}', values: 7000x70}
      - {series: 'robotlb_service_requests_total{namespace="lb",job="robotlb-metrics",service_namespace="wiki"}', values: 50x49 stale}
      - {series: 'robotlb_service_requests_total{namespace="other",job="robotlb-metrics",service_namespace="elsewhere",service_name="web"}', values: 0+99x70}
    alert_rule_test:
      - alertname: RobotlbBudgetLow
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lb, job: robotlb-metrics}
            exp_annotations:
              summary: Less than a tenth of the Hetzner request budget is left.
              description: |-
                Changes to balancers may be delayed. Every token of the project draws on the budget.
                Requests a minute in the past hour, by namespace: previews (30), shop (21).
                By Service: shop/web (20), shop/api (1).

  - name: a revoked token, and an orphan
    interval: 1m
    input_series:
      - {series: 'up{namespace="lb",job="robotlb-metrics"}', values: 1x70}
      - {series: 'robotlb_hetzner_requests_total{namespace="lb",job="robotlb-metrics",status="200"}', values: 50x70}
      - {series: 'robotlb_hetzner_requests_total{namespace="lb",job="robotlb-metrics",status="401"}', values: 0+1x70}
      - {series: 'robotlb_orphaned_balancers{namespace="lb",job="robotlb-metrics"}', values: 1x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 61m
        exp_samples:
          - {labels: '{alertname="RobotlbHetznerFailing"}', value: 1}
          - {labels: '{alertname="RobotlbOrphanedBalancers"}', value: 1}

  - name: a policy that cannot be loaded, and one that was repaired
    interval: 1m
    input_series:
      - {series: 'up{namespace="lb",job="robotlb-metrics"}', values: 1x10}
      - {series: 'robotlb_policy_reload_failing{namespace="lb",job="robotlb-metrics"}', values: 1x10}
      - {series: 'robotlb_policy_reload_failing{namespace="other",job="robotlb-metrics"}', values: 1x3 0x7}
    promql_expr_test:
      - expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="RobotlbPolicyNotLoaded",namespace="lb"}', value: 1}

  - name: only standbys
    interval: 1m
    input_series:
      - {series: 'up{namespace="lb",job="robotlb-metrics"}', values: 1x10}
      - {series: 'leader_election_master_status{namespace="lb",job="robotlb-metrics",pod="a"}', values: 0x10}
      - {series: 'leader_election_master_status{namespace="lb",job="robotlb-metrics",pod="b"}', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="RobotlbNoLeader"}', value: 1}

  - name: balancers at 80% of a limit, and just below
    interval: 1m
    input_series:
      - {series: 'up{namespace="lb",job="robotlb-metrics"}', values: 1x20}
      - {series: 'robotlb_balancer_open_connections{namespace="lb",job="robotlb-metrics",pod="a",balancer="full"}', values: 8000x20}
      - {series: 'robotlb_balancer_connections_limit{namespace="lb",job="robotlb-metrics",pod="a",balancer="full"}', values: 10000x20}
      - {series: 'robotlb_balancer_open_connections{namespace="lb",job="robotlb-metrics",pod="a",balancer="busy"}', values: 15999x20}
      - {series: 'robotlb_balancer_connections_limit{namespace="lb",job="robotlb-metrics",pod="a",balancer="busy"}', values: 20000x20}
      - {series: 'robotlb_balancer_traffic_bytes{namespace="lb",job="robotlb-metrics",pod="a",balancer="full",direction="out"}', values: 799x20}
      - {series: 'robotlb_balancer_traffic_bytes{namespace="lb",job="robotlb-metrics",pod="a",balancer="full",direction="in"}', values: 5000x20}
      - {series: 'robotlb_balancer_included_traffic_bytes{namespace="lb",job="robotlb-metrics",pod="a",balancer="full"}', values: 1000x20}
      - {series: 'robotlb_balancer_traffic_bytes{namespace="lb",job="robotlb-metrics",pod="a",balancer="busy",direction="out"}', values: 800x20}
      - {series: 'robotlb_balancer_included_traffic_bytes{namespace="lb",job="robotlb-metrics",pod="a",balancer="busy"}', values: 1000x20}
    promql_expr_test:
      - expr: count by (alertname, balancer) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="RobotlbConnectionsNearLimit",balancer="full"}', value: 1}
          - {labels: '{alertname="RobotlbTrafficNearIncluded",balancer="busy"}', value: 1}
