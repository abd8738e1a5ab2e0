image:
  # Where you pushed the image with "make push".
  repository: robotlb
  # Empty: the chart's appVersion.
  tag: ""
  # sha256:..., to pin the tag. A released chart pins its own image without this.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret in the release's namespace that holds a read and write token of the Hetzner Cloud project.
# It is mounted as a file, so a new token needs no restart.
token:
  existingSecret: ""
  key: token

# Serve Services without a class as hcloud-cloud-controller-manager (HCCM) would, and take over its balancers.
# Copy HCCM's HCLOUD_LOAD_BALANCERS_* defaults into envs.
replaceHCCM: false
# HCCM's Secret, in place of token.existingSecret. It gives the token and, if it has the key "network", HCLOUD_NETWORK.
# If HCCM does not get its network from that key, use token.existingSecret and envs.HCLOUD_NETWORK.
hccmSecret:
  # Usually hcloud.
  name: ""
  # Where it is. The release must be there too, because a Pod can use only the Secrets of its own namespace.
  namespace: kube-system

# robotlb's settings, such as ROBOTLB_DEFAULT_NETWORK. Ports, probes and the RBAC permissions for the Lease follow what is set here.
# A ROBOTLB_HCLOUD_TOKEN goes into a Secret, not into the Deployment.
envs: {}
# Secrets whose keys all become variables. They may hold ROBOTLB_HCLOUD_TOKEN.
existingSecrets: []

# Limits on what each namespace may ask for. The first matching rule applies, and an edit needs no restart.
# A rule with a namespaceSelector adds the RBAC permission to list and watch namespaces.
#   rules:
#     - namespaces: [tenant-*]
#       types: [lb11]
#       maxBalancers: 2
policy: {}

# ValidatingAdmissionPolicies for Services. They are left out before Kubernetes 1.30.
admissionPolicies:
  # Refuse an update that adds a restriction which a public balancer cannot enforce.
  deny: true
  # Warn of unknown robotlb/ annotations, invalid values and a misspelt class.
  warn: true

# One replica acts and the others stand by. "replicas" is accepted too, and wins.
replicaCount: 1
strategy: {}
podDisruptionBudget:
  # Made only for more than one replica.
  enabled: true
# Empty: more than one replica is spread over nodes where possible.
topologySpreadConstraints: []

# The full name is <release>-robotlb, or the release's name if that contains robotlb.
nameOverride: ""
fullnameOverride: ""

serviceAccount:
  create: true
  # Empty: the full name, or "default" if none is created.
  name: ""
  automount: true
  annotations: {}
  # ClusterRole rules on top of those that robotlb needs.
  permissions: []
rbac:
  # Whether to make the roles and bindings. Unset: as serviceAccount.create.
  create: null

podAnnotations: {}
podLabels: {}
# Both contexts are merged with yours, and null removes a key.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
# Empty: requests of 10m CPU and 64Mi memory, and no limit.
resources: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Empty: ClusterFirst. With Default, robotlb finds Hetzner's API through the node's resolver, even while cluster DNS is down.
dnsPolicy: ""
dnsConfig: {}
extraVolumes: []
extraVolumeMounts: []

metrics:
  enabled: true
  service:
    enabled: true
    annotations: {}
  # This and prometheusRules need the Prometheus Operator's resource definitions.
  serviceMonitor:
    enabled: false
    labels: {}
    annotations: {}
    interval: 30s
    scrapeTimeout: 10s
    relabelings: []
    metricRelabelings: []
  prometheusRules:
    enabled: false
    labels: {}
    annotations: {}
    # PromQL label matchers that pick this release's series. Empty: the labels that the ServiceMonitor gives them.
    selector: ""
  # A ConfigMap for Grafana's dashboard sidecar.
  grafanaDashboard:
    enabled: false
    labels: {}
    annotations: {}
