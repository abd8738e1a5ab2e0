# A plain Prometheus rule file. The chart replaces the job matcher with metrics.prometheusRules.selector.
groups:
  - name: robotlb
    rules:
      - alert: RobotlbDown
        expr: |
          absent(up{job="robotlb-metrics"} == 1)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: No robotlb replica answers.
          description: Balancers no longer follow nodes and Services, so one whose Pods move can lose its traffic. Check robotlb's Pods and their logs.

      - alert: RobotlbNoLeader
        expr: |
          max by (namespace, job) (leader_election_master_status{job="robotlb-metrics"}) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: robotlb runs, but no replica holds the Lease.
          description: Nothing acts on changes. Check robotlb's logs, and who holds its Lease.

      - alert: RobotlbServiceNotReady
        expr: |
          min by (namespace, job, service_namespace, service_name) (robotlb_service_ready{job="robotlb-metrics"}) == 0
          unless
          max by (namespace, job, service_namespace, service_name) (robotlb_service_paused{job="robotlb-metrics"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A Service's balancer is not up to date.
          description: For the cause, run kubectl -n {{ $labels.service_namespace }} describe service {{ $labels.service_name }}

      # Looking back keeps a restart of the operator from starting the wait anew.
      - alert: RobotlbServicePaused
        expr: |
          max by (namespace, job, service_namespace, service_name) (max_over_time(robotlb_service_paused{job="robotlb-metrics"}[5m])) == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A Service is still paused.
          description: Its balancer does not follow its nodes and Pods. Once the incident is over, remove robotlb/paused. To see where it is set, run kubectl -n {{ $labels.service_namespace }} describe service {{ $labels.service_name }}

      # Health is read at each resync, so these two wait for more than one.
      # An idle target is no fault, but a balancer that has only idle ones serves nobody.
      - alert: RobotlbNoHealthyTargets
        expr: |
          (
            max by (namespace, job, service_namespace, service_name) (robotlb_service_targets{job="robotlb-metrics",health="unhealthy"}) > 0
            or
            (
              max by (namespace, job, service_namespace, service_name) (robotlb_service_targets{job="robotlb-metrics",health="idle"}) > 0
              unless
              max by (namespace, job, service_namespace, service_name) (robotlb_service_targets{job="robotlb-metrics",health="unknown"}) > 0
            )
          )
          unless
          max by (namespace, job, service_namespace, service_name) (robotlb_service_targets{job="robotlb-metrics",health="healthy"}) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: A balancer has no healthy target.
          description: Its clients get no answer. For the likely causes, run kubectl -n {{ $labels.service_namespace }} describe service {{ $labels.service_name }}

      - alert: RobotlbUnhealthyTargets
        expr: |
          max by (namespace, job, service_namespace, service_name) (robotlb_service_targets{job="robotlb-metrics",health="unhealthy"}) > 0
          and
          max by (namespace, job, service_namespace, service_name) (robotlb_service_targets{job="robotlb-metrics",health="healthy"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Some of a balancer's targets fail their health check.
          description: Hetzner cannot reach {{ $value }} of the nodes of {{ $labels.service_namespace }}/{{ $labels.service_name }}. Run robotlb status to see which.

      # This one needs ROBOTLB_TRAFFIC_METRICS. A sample lasts until the next resync.
      - alert: RobotlbConnectionsNearLimit
        expr: |
          max by (namespace, job, balancer, service_namespace, service_name, shared_balancer) (
            robotlb_balancer_open_connections{job="robotlb-metrics"} / robotlb_balancer_connections_limit{job="robotlb-metrics"}
          ) >= 0.8
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A balancer is near its limit of open connections.
          description: Balancer {{ $labels.balancer }} is at {{ $value | humanizePercentage }} of its limit. Set robotlb/balancer-type to a larger type; auto does not grow for connections.

      # Hetzner bills only outgoing traffic.
      - alert: RobotlbTrafficNearIncluded
        expr: |
          max by (namespace, job, balancer, service_namespace, service_name, shared_balancer) (
            robotlb_balancer_traffic_bytes{job="robotlb-metrics",direction="out"}
            / ignoring (direction)
            (robotlb_balancer_included_traffic_bytes{job="robotlb-metrics"} > 0)
          ) >= 0.8
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A balancer has used most of its included traffic.
          description: Balancer {{ $labels.balancer }} has sent {{ $value | humanizePercentage }} of what its price includes in this billing period. Hetzner bills the rest by the terabyte.

      # The gate opens for each probe, so look back rather than at one sample.
      - alert: RobotlbRateLimited
        expr: |
          max by (namespace, job) (max_over_time(robotlb_gate_closed{job="robotlb-metrics"}[5m])) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Hetzner keeps answering 429.
          description: Changes to balancers are delayed. Find out what else uses the Hetzner project's request budget.

      # The spenders are in the description, not in the labels, where each change of them would restart the wait.
      # A deleted Service's count moves to a series of its namespace, which later ends. rate() would take both for
      # spending, so a namespace's figure comes from the rises of its sum.
      - alert: RobotlbBudgetLow
        expr: |
          min by (namespace, job) (robotlb_hetzner_budget_remaining{job="robotlb-metrics"} / robotlb_hetzner_budget_limit{job="robotlb-metrics"}) < 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Less than a tenth of the Hetzner request budget is left.
          description: |-
            Changes to balancers may be delayed. Every token of the project draws on the budget.
            {{- with query `sort_desc(topk(3, round(sum by (service_namespace) (avg_over_time(clamp_min(sum without (service_name) (robotlb_service_requests_total{job="robotlb-metrics"}) - sum without (service_name) (robotlb_service_requests_total{job="robotlb-metrics"} offset 1m), 0)[1h:1m]))) > 0))` }}
            Requests a minute in the past hour, by namespace:
            {{- range $i, $s := . }}{{ if $i }},{{ end }} {{ $s.Labels.service_namespace }} ({{ $s.Value }}){{ end }}.
            {{- else }}
            No namespace stands out in the past hour. Unless robotlb_hetzner_requests_total rises fast, look at the project's other tools.
            {{- end }}
            {{- with query `sort_desc(topk(3, round(sum by (service_namespace, service_name) (60 * rate(robotlb_service_requests_total{job="robotlb-metrics",service_name!=""}[1h]))) > 0))` }}
            By Service:
            {{- range $i, $s := . }}{{ if $i }},{{ end }} {{ $s.Labels.service_namespace }}/{{ $s.Labels.service_name }} ({{ $s.Value }}){{ end }}.
            {{- end }}

      # Other 4xx answers concern one Service, which reports them itself.
      - alert: RobotlbHetznerFailing
        expr: |
          sum by (namespace, job) (rate(robotlb_hetzner_requests_total{job="robotlb-metrics",status!~"2..|40[^1]|4[1-9]."}[15m]))
          /
          sum by (namespace, job) (rate(robotlb_hetzner_requests_total{job="robotlb-metrics"}[15m]))
          > 0.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Most requests to Hetzner fail.
          description: The token is refused, or the API is down or out of reach. robotlb's logs say which.

      - alert: RobotlbPolicyNotLoaded
        expr: |
          max by (namespace, job) (robotlb_policy_reload_failing{job="robotlb-metrics"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The policy file cannot be loaded.
          description: The last good policy is in force. After a restart there is none, and robotlb only follows the nodes. robotlb's logs name the cause.

      - alert: RobotlbOrphanedBalancers
        expr: |
          max by (namespace, job) (robotlb_orphaned_balancers{job="robotlb-metrics"}) > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: Balancers without a Service are still billed.
          description: robotlb never deletes them by itself. Run robotlb status for the command that removes each.
