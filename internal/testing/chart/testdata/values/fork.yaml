# Every key that the forkline chart adds, except tracing.
replicaCount: 2
existingSecrets: [hetzner]
envs:
  ROBOTLB_CLUSTER_NAME: prod
  ROBOTLB_LEADER_ELECTION_LEASE_NAME: my-lease
strategy:
  type: RollingUpdate
  rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}
metrics:
  enabled: true
  service: {enabled: true, annotations: {team: net}}
  serviceMonitor:
    enabled: true
    labels: {release: monitoring}
    annotations: {}
    interval: 1m
    scrapeTimeout: 10s
    relabelings: [{action: labeldrop, regex: pod}]
    metricRelabelings: []
  prometheusRules: {enabled: true, labels: {release: monitoring}, annotations: {}}
  grafanaDashboard: {enabled: true, labels: {}, annotations: {grafana_folder: Network}}
