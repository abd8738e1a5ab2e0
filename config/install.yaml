# Generated from charts/robotlb by "make generate". Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: restricted
  name: robotlb
---
apiVersion: v1
automountServiceAccountToken: true
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb
  namespace: robotlb
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-leader-election
  namespace: robotlb
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - robotlb-leader-election
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-cr
rules:
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ""
  resources:
  - services/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resourceNames:
  - kube-system
  resources:
  - namespaces
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-leader-election
  namespace: robotlb
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: robotlb-leader-election
subjects:
- kind: ServiceAccount
  name: robotlb
  namespace: robotlb
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-crb
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: robotlb-cr
subjects:
- kind: ServiceAccount
  name: robotlb
  namespace: robotlb
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-metrics
  namespace: robotlb
spec:
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
  selector:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb
  namespace: robotlb
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: robotlb
      app.kubernetes.io/name: robotlb
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: robotlb
        app.kubernetes.io/name: robotlb
    spec:
      containers:
      - args:
        - run
        command:
        - /usr/local/bin/robotlb
        env:
        - name: ROBOTLB_LEADER_ELECTION_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: ROBOTLB_HCLOUD_TOKEN_FILE
          value: /var/run/secrets/robotlb/token
        - name: ROBOTLB_HEALTH_PROBE_BIND_ADDRESS
          value: :8081
        - name: ROBOTLB_LEADER_ELECT
          value: "true"
        - name: ROBOTLB_LEADER_ELECTION_LEASE_NAME
          value: robotlb-leader-election
        - name: ROBOTLB_METRICS_BIND_ADDRESS
          value: :8080
        image: robotlb:dev
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 20
          timeoutSeconds: 5
        name: robotlb
        ports:
        - containerPort: 8080
          name: metrics
        - containerPort: 8081
          name: health
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 10m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/run/secrets/robotlb
          name: token
          readOnly: true
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: robotlb
      terminationGracePeriodSeconds: 45
      volumes:
      - name: token
        secret:
          items:
          - key: token
            path: token
          secretName: robotlb-token
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-deny
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: size(object.metadata.?annotations.orValue({})) <= 1024
    name: few-annotations
  - expression: size(oldObject.metadata.?annotations.orValue({})) <= 1024
    name: had-few-annotations
  - expression: '''robotlb/finalizer'' in oldObject.metadata.?finalizers.orValue([])
      && object.spec.type == ''LoadBalancer'' && !has(object.metadata.deletionTimestamp)'
    name: served-by-robotlb
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - services
  validations:
  - expression: '!variables.restricted[0] || variables.restricted[1] || !variables.staysPublic
      || ''robotlb/ignore-source-ranges'' in variables.switchedOn'
    message: 'a Hetzner balancer cannot enforce loadBalancerSourceRanges, so everyone
      on the internet could still connect. Make it private with the annotation robotlb/lb-public-interface:
      "false" and allow its whole network, or filter in the application and add robotlb/ignore-source-ranges:
      "true"'
    reason: Forbidden
  - expression: '!variables.staysPublic || size(variables.publicInterface + variables.disablePublicNetwork)
      > 0 || size(variables.wishing[0]) == 0 && !variables.privateIP[0] || size(variables.wishing[1])
      > 0 || variables.privateIP[1]'
    messageExpression: '(variables.privateIP[0] ? ''spec.loadBalancerIP'' : variables.wishing[0][0])
      + '' asks for a private balancer in a way that robotlb does not read, so everyone
      on the internet could still connect.'' + '' Make it private with the annotation
      robotlb/lb-public-interface: "false", or keep it public with "true"'''
    reason: Forbidden
  variables:
  - expression: '["robotlb/balancer", "robotlb/shared-balancer", "robotlb/guest-of",
      "robotlb/balancer-type", "robotlb/lb-location", "robotlb/lb-network-zone", "robotlb/lb-algorithm",
      "robotlb/lb-labels", "robotlb/lb-network", "robotlb/lb-subnet", "robotlb/lb-private-ip",
      "robotlb/lb-private-targets", "robotlb/lb-public-interface", "robotlb/lb-publish-private-ip",
      "robotlb/lb-ipv6", "robotlb/lb-hostname", "robotlb/lb-reverse-dns", "robotlb/lb-reverse-dns-ipv4",
      "robotlb/lb-reverse-dns-ipv6", "robotlb/lb-primary-ip", "robotlb/ip-mode", "robotlb/node-selector",
      "robotlb/graceful", "robotlb/deletion-policy", "robotlb/lb-delete-protection",
      "robotlb/ignore-source-ranges", "robotlb/allow-interruption", "robotlb/allow-address-change",
      "robotlb/paused", "robotlb/ignore", "robotlb/reconcile-at", "robotlb/lb-protocol",
      "robotlb/lb-proxy-mode", "robotlb/lb-certificates", "robotlb/lb-certificate-domains",
      "robotlb/lb-redirect-http", "robotlb/lb-sticky-sessions", "robotlb/lb-cookie-name",
      "robotlb/lb-cookie-lifetime", "robotlb/lb-idle-timeout", "robotlb/lb-check-interval",
      "robotlb/lb-timeout", "robotlb/lb-retries", "robotlb/lb-check-protocol", "robotlb/lb-check-port",
      "robotlb/lb-check-path", "robotlb/lb-check-host", "robotlb/lb-check-status-codes",
      "robotlb/lb-check-response", "robotlb/lb-check-tls", "robotlb/lb-check-local-endpoints"]'
    name: knownKeys
  - expression: |-
      {
        "*internal": "`true`",
        "*private": "`true`",
        "*scheme": "`internal`, `private` or `intranet`",
        "*type": "`internal`, `private` or `intranet`",
        "cloud.google.com/load-balancer-type": "`internal`",
        "io.cilium/lb-ipam-ips": "a private address",
        "kube-vip.io/loadbalancerips": "a private address",
        "lb.stackit.cloud/internal-lb": "`true`",
        "lbipam.cilium.io/ips": "a private address",
        "load-balancer.hetzner.cloud/disable-public-network": "anything but `false`",
        "metallb.io/address-pool": "a name with the word `internal`, `private` or `intranet`",
        "metallb.io/loadbalancerips": "a private address",
        "metallb.universe.tf/address-pool": "a name with the word `internal`, `private` or `intranet`",
        "metallb.universe.tf/loadbalancerips": "a private address",
        "networking.gke.io/load-balancer-type": "`internal`",
        "oci-network-load-balancer.oraclecloud.com/internal": "`true`",
        "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-address-type": "`intranet`",
        "service.beta.kubernetes.io/alicloud-loadbalancer-address-type": "`intranet`",
        "service.beta.kubernetes.io/aws-load-balancer-internal": "anything but `false`",
        "service.beta.kubernetes.io/aws-load-balancer-scheme": "`internal`",
        "service.beta.kubernetes.io/azure-load-balancer-internal": "`true`",
        "service.beta.kubernetes.io/cce-load-balancer-internal-vpc": "`true`",
        "service.beta.kubernetes.io/do-loadbalancer-network": "`internal`",
        "service.beta.kubernetes.io/oci-load-balancer-internal": "`true`",
        "service.beta.kubernetes.io/openstack-internal-load-balancer": "`true`",
        "service.beta.kubernetes.io/scw-loadbalancer-private": "`true`",
        "service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type": "`private`",
        "service.kubernetes.io/qcloud-loadbalancer-internal-subnetid": "anything",
        "yandex.cloud/load-balancer-type": "`internal`",
        "~disablepublic": "anything but `false`",
        "~disablepublicinterface": "anything but `false`",
        "~disablepublicip": "anything but `false`",
        "~disablepublicnetwork": "anything but `false`",
        "~internal": "anything but `false`",
        "~internalonly": "anything but `false`",
        "~private": "anything but `false`",
        "~privateonly": "anything but `false`",
        "~public": "`false`",
        "~publicinterface": "anything but `true`",
        "~publicip": "`false`",
        "~publicnet": "`false`",
        "~publicnetwork": "`false`",
        "~scheme": "`internal`, `private` or `intranet`",
        "~type": "`internal`, `private` or `intranet`",
        "~visibility": "`internal`, `private` or `intranet`"
      }
    name: wishes
  - expression: |-
      {
        "`false`": ["^(false|f|no|n|off|0|disabled)$", "^$"],
        "`internal`": ["^(internal)$", "^$"],
        "`internal`, `private` or `intranet`": ["^(internal|private|intranet)$", "^$"],
        "`intranet`": ["^(intranet)$", "^$"],
        "`private`": ["^(private)$", "^$"],
        "`true`": ["^(true|t|yes|y|on|1|enabled)$", "^$"],
        "a name with the word `internal`, `private` or `intranet`": ["(^|[^a-z])(internal|private|intranet)([^a-z]|$)", "^$"],
        "a private address": ["(^|,)\\s*((10\\.\\d+|172\\.(1[6-9]|2\\d|3[01])|192\\.168|100\\.(6[4-9]|[7-9]\\d|1[01]\\d|12[0-7]))\\.\\d+\\.\\d+|f[cd][0-9a-f]{2}(:[0-9a-f]{0,4}){2,7})\\s*(,|$)", "^$"],
        "anything": ["", "^$"],
        "anything but `false`": ["", "^(false|f|no|n|off|0|disabled)$"],
        "anything but `true`": ["", "^(true|t|yes|y|on|1|enabled)$"]
      }
    name: conditions
  - expression: '["default", "lb", "load", "balancer", "loadbalancer", "enable", "enabled"]'
    name: fillers
  - expression: '["no", "disable", "disabled"]'
    name: negations
  - expression: |-
      {
        "hetznerPrefix": "^(.*(hetzner|robot[-.]?lb).*|[a-z]{0,2}(ro)?botlb|r[a-z]{0,2}(ob)?otlb|ro[a-z]{0,2}(bo)?tlb|rob[a-z]{0,2}(ot)?lb|robo[a-z]{0,2}(tl)?b|robot[a-z]{0,2}(lb)?|robotl[a-z]{0,2}b|robotlb[a-z]{1,2})/",
        "off": "^(false|f|no|n|off|0|disabled)$",
        "on": "^(true|t|yes|y|on|1|enabled)$",
        "privateAddress": "(^|,)\\s*((10\\.\\d+|172\\.(1[6-9]|2\\d|3[01])|192\\.168|100\\.(6[4-9]|[7-9]\\d|1[01]\\d|12[0-7]))\\.\\d+\\.\\d+|f[cd][0-9a-f]{2}(:[0-9a-f]{0,4}){2,7})\\s*(,|$)",
        "publicInterface": "^((robotlb)?(lb)?([a-z]{0,2}(pu)?blicinterface|p[a-z]{0,2}(ub)?licinterface|pu[a-z]{0,2}(bl)?icinterface|pub[a-z]{0,2}(li)?cinterface|publ[a-z]{0,2}(ic)?interface|publi[a-z]{0,2}(ci)?nterface|public[a-z]{0,2}(in)?terface|publici[a-z]{0,2}(nt)?erface|publicin[a-z]{0,2}(te)?rface|publicint[a-z]{0,2}(er)?face|publicinte[a-z]{0,2}(rf)?ace|publicinter[a-z]{0,2}(fa)?ce|publicinterf[a-z]{0,2}(ac)?e|publicinterfa[a-z]{0,2}(ce)?|publicinterfac[a-z]{0,2}e|publicinterface[a-z]{1,2}))$"
      }
    name: patterns
  - expression: |-
      [object, oldObject].map(s, s.metadata.?annotations.orValue({}).map(k, {
        'written': string(k), 'key': k.lowerAscii(), 'value': s.metadata.annotations[k].trim().replace('\u0130', 'i').replace('\u212a', 'k').lowerAscii()
      }).filter(a, a.value != ''))
    name: annotations
  - expression: |-
      [object, oldObject].map(s, s.spec.?loadBalancerSourceRanges.orValue(
        s.metadata.?annotations[?'service.beta.kubernetes.io/load-balancer-source-ranges'].orValue('').split(',')
      )).map(ranges, ranges.exists(r, r.trim() != '') && !ranges.exists(r, r.trim().matches('^[0-9.]+/0$')))
    name: restricted
  - expression: |-
      variables.annotations.map(all, all.filter(a, !(a.key in variables.knownKeys) && (a.key in variables.wishes ? [a.key] :
        (a.key.matches('load-?balancer') ? ['*' + a.key.find('[^-./]*$')] : []) +
        (!a.key.contains('/') ? [a.key] : a.key.matches(variables.patterns.hetznerPrefix) ? [a.key.split('/')[1].split('.')[0]] : [])
          .map(name, name.findAll('[a-z]+'))
          .map(words, (words.exists(w, w in variables.negations) ? 'disable' : '') +
            words.filter(w, !(w in variables.fillers || w in variables.negations)).join(''))
          .map(letters, letters.matches(variables.patterns.publicInterface) ? '~publicinterface' : a.key.contains('/') ? '~' + letters : '')
      ).exists(id, id in variables.wishes && [variables.conditions[variables.wishes[id]]].all(c, a.value.matches(c[0]) && !a.value.matches(c[1])))
      ).map(a, a.written))
    name: wishing
  - expression: '[object, oldObject].map(s, s.spec.?loadBalancerIP.orValue('''').lowerAscii().matches(variables.patterns.privateAddress))'
    name: privateIP
  - expression: variables.annotations[0].filter(a, a.value.matches(variables.patterns.on)).map(a,
      a.key)
    name: switchedOn
  - expression: variables.annotations[0].filter(a, a.key == 'robotlb/lb-public-interface').map(a,
      a.value)
    name: publicInterface
  - expression: |-
      oldObject.status.?conditions.orValue([]).exists(c, c.type == 'robotlb/ReplacesHCCM') && size(variables.publicInterface) == 0 ?
        object.metadata.?annotations.orValue({}).filter(k, k == 'load-balancer.hetzner.cloud/disable-public-network').map(k, object.metadata.annotations[k]) : []
    name: disablePublicNetwork
  - expression: |-
      oldObject.status.?loadBalancer.?ingress.orValue([]).exists(i, has(i.ip) ? !i.ip.matches(variables.patterns.privateAddress) :
        !oldObject.status.?conditions.orValue([]).exists(c, c.type == 'robotlb/Ready' &&
          c.message.find(' [0-9.]+[.]$').find('[0-9.]*[0-9]').matches(variables.patterns.privateAddress))) &&
      !('robotlb/ignore' in variables.switchedOn) &&
      !variables.publicInterface.exists(v, v.matches(variables.patterns.off)) &&
      !variables.disablePublicNetwork.exists(v, v in ['1', 't', 'T', 'true', 'True', 'TRUE'])
    name: staysPublic
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-warn
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: size(object.metadata.?annotations.orValue({})) <= 1024
    name: few-annotations
  - expression: has(object.spec.loadBalancerClass) || object.metadata.?annotations.orValue({}).exists(k,
      k.lowerAscii().startsWith('robotlb/'))
    name: may-concern-robotlb
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - services
  validations:
  - expression: size(variables.unknown) == 0
    message: robotlb does not know many of the robotlb/ annotations; robotlb plan
      names them
    messageExpression: '''robotlb does not know '' + variables.unknown.join('', '')
      + ''; check the spelling'''
  - expression: size(variables.misplaced) == 0
    message: robotlb cannot use the suffix of many robotlb/ annotations; robotlb plan
      names them
    messageExpression: '''robotlb cannot use the suffix of '' + variables.misplaced.join('',
      '') + ''; it must be the number or name of a port of the Service, on a setting
      of listeners or health checks'''
  - expression: size(variables.invalid) == 0
    message: many robotlb/ annotations are invalid; robotlb plan names them
    messageExpression: variables.invalid.join('; ')
  - expression: |-
      variables.class == "robotlb" || 'robotlb/finalizer' in object.metadata.?finalizers.orValue([]) ||
      !([variables.class] + variables.class.findAll('[^./]+')).exists(part,
        part.lowerAscii().findAll('[a-z0-9]+').join('').matches('^(robotlb[a-z]?|[a-z]?r?obotlb|orbotlb|r[a-z]?o?botlb|rbootlb|ro[a-z]?b?otlb|roobtlb|rob[a-z]?o?tlb|robtolb|robo[a-z]?t?lb|roboltb|robot[a-z]?l?b|robotbl|robotl[a-z]?b?)$'))
    message: robotlb serves the loadBalancerClass "robotlb", and leaves this similar
      one alone. If it is a typo, re-create the Service, since its class cannot be
      changed
  variables:
  - expression: |-
      {
        "robotlb/allow-address-change": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/allow-interruption": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/balancer": ["one line of at most 128 characters", "^([^\\n]+)$"],
        "robotlb/balancer-type": ["a type such as lb11, lb21 or lb31, or auto", "^([a-z0-9][a-z0-9-]{0,62})$"],
        "robotlb/deletion-policy": ["delete or retain", "^([-_ ]*d[-_ ]*e[-_ ]*l[-_ ]*e[-_ ]*t[-_ ]*e[-_ ]*|[-_ ]*r[-_ ]*e[-_ ]*t[-_ ]*a[-_ ]*i[-_ ]*n[-_ ]*)$"],
        "robotlb/graceful": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/guest-of": ["one line of at most 128 characters", "^([^\\n]+)$"],
        "robotlb/ignore": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/ignore-source-ranges": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/ip-mode": ["auto, VIP or Proxy", "^([-_ ]*a[-_ ]*u[-_ ]*t[-_ ]*o[-_ ]*|[-_ ]*p[-_ ]*r[-_ ]*o[-_ ]*x[-_ ]*y[-_ ]*|[-_ ]*v[-_ ]*i[-_ ]*p[-_ ]*)$"],
        "robotlb/lb-algorithm": ["least-connections or round-robin", "^([-_ ]*l[-_ ]*e[-_ ]*a[-_ ]*s[-_ ]*t[-_ ]*c[-_ ]*o[-_ ]*n[-_ ]*n[-_ ]*|[-_ ]*l[-_ ]*e[-_ ]*a[-_ ]*s[-_ ]*t[-_ ]*c[-_ ]*o[-_ ]*n[-_ ]*n[-_ ]*e[-_ ]*c[-_ ]*t[-_ ]*i[-_ ]*o[-_ ]*n[-_ ]*|[-_ ]*l[-_ ]*e[-_ ]*a[-_ ]*s[-_ ]*t[-_ ]*c[-_ ]*o[-_ ]*n[-_ ]*n[-_ ]*e[-_ ]*c[-_ ]*t[-_ ]*i[-_ ]*o[-_ ]*n[-_ ]*s[-_ ]*|[-_ ]*r[-_ ]*o[-_ ]*u[-_ ]*n[-_ ]*d[-_ ]*r[-_ ]*o[-_ ]*b[-_ ]*i[-_ ]*n[-_ ]*)$"],
        "robotlb/lb-certificate-domains": ["up to 100, comma-separated, each a domain such as example.com or *.example.com, or none", "^(([\\s\\v\\x85\\pZ]*((\\*\\.)?[a-z0-9.-]+)?[\\s\\v\\x85\\pZ]*([,\\n]|$))*|none)$"],
        "robotlb/lb-certificates": ["up to 100, comma-separated, each a certificate's name or ID, or none", "^(([\\s\\v\\x85\\pZ]*([^\\n]+)?[\\s\\v\\x85\\pZ]*([,\\n]|$))*|none)$"],
        "robotlb/lb-check-host": ["at most 128 characters, without space, % or \\", "^([^\\n %\\\\]+)$"],
        "robotlb/lb-check-interval": ["3 to 60 whole seconds, such as 3 or 3s", "^([+.\\d][.\\d hmnsuµ\\p{Greek}]*)$"],
        "robotlb/lb-check-local-endpoints": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/lb-check-path": ["a path of at most 256 characters, without spaces", "^(\\S+)$"],
        "robotlb/lb-check-port": ["a port's name, or a whole number from 1 to 65535", "^(\\+\\d+|[a-z0-9-]+)$"],
        "robotlb/lb-check-protocol": ["tcp, http or https", "^([-_ ]*h[-_ ]*t[-_ ]*t[-_ ]*p[-_ ]*|[-_ ]*h[-_ ]*t[-_ ]*t[-_ ]*p[-_ ]*s[-_ ]*|[-_ ]*t[-_ ]*c[-_ ]*p[-_ ]*)$"],
        "robotlb/lb-check-response": ["one line of at most 256 characters", "^([^\\n]+)$"],
        "robotlb/lb-check-status-codes": ["up to 20, comma-separated, each a status such as 200, 2?? or 2*", "^(([\\s\\v\\x85\\pZ]*([1-5?x][0-9?x]{2}|([1-5?x][0-9?x]?)?\\*)?[\\s\\v\\x85\\pZ]*([,\\n]|$))*)$"],
        "robotlb/lb-check-tls": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/lb-cookie-lifetime": ["30 to 86400 whole seconds, such as 30 or 30s", "^([+.\\d][.\\d hmnsuµ\\p{Greek}]*)$"],
        "robotlb/lb-cookie-name": ["1 to 100 letters, digits, dots, hyphens and underscores", "^([A-Za-z0-9._-]{1,100})$"],
        "robotlb/lb-delete-protection": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/lb-hostname": ["a DNS name such as lb.example.com", "^([a-z0-9.-]+)$"],
        "robotlb/lb-idle-timeout": ["30 to 300 whole seconds, such as 30 or 30s", "^([+.\\d][.\\d hmnsuµ\\p{Greek}]*)$"],
        "robotlb/lb-ipv6": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/lb-labels": ["up to 16 labels such as team=web,env=prod, or none", ""],
        "robotlb/lb-location": ["a location such as fsn1, nbg1 or hel1", "^([a-z0-9][a-z0-9-]{0,62})$"],
        "robotlb/lb-network": ["a network's name or ID, or none", "^([^\\n]+|none)$"],
        "robotlb/lb-network-zone": ["a network zone such as eu-central", "^([a-z0-9][a-z0-9-]{0,62})$"],
        "robotlb/lb-primary-ip": ["up to 2, comma-separated, each a Primary IP's address, name or ID", "^(([\\s\\v\\x85\\pZ]*([^\\n]+)?[\\s\\v\\x85\\pZ]*([,\\n]|$))*)$"],
        "robotlb/lb-private-ip": ["a private IPv4 address such as 10.0.0.5", "^((10|172|192)(\\.\\d+){3})$"],
        "robotlb/lb-private-targets": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/lb-protocol": ["tcp, http or https, or none", "^([-_ ]*h[-_ ]*t[-_ ]*t[-_ ]*p[-_ ]*|[-_ ]*h[-_ ]*t[-_ ]*t[-_ ]*p[-_ ]*s[-_ ]*|[-_ ]*t[-_ ]*c[-_ ]*p[-_ ]*|none)$"],
        "robotlb/lb-proxy-mode": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/lb-public-interface": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/lb-publish-private-ip": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/lb-redirect-http": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/lb-retries": ["a whole number from 1 to 5", "^(\\+?\\d+)$"],
        "robotlb/lb-reverse-dns": ["a DNS name such as lb.example.com", "^([a-z0-9.-]+)$"],
        "robotlb/lb-reverse-dns-ipv4": ["a DNS name such as lb.example.com", "^([a-z0-9.-]+)$"],
        "robotlb/lb-reverse-dns-ipv6": ["a DNS name such as lb.example.com", "^([a-z0-9.-]+)$"],
        "robotlb/lb-sticky-sessions": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/lb-subnet": ["an IPv4 range such as 10.0.0.0/24, or none", "^(\\d+(\\.\\d+){3}/\\d+|none)$"],
        "robotlb/lb-timeout": ["1 to 60 whole seconds, such as 1 or 1s", "^([+.\\d][.\\d hmnsuµ\\p{Greek}]*)$"],
        "robotlb/node-selector": ["a label selector such as pool=edge,zone in (a,b),!spot", ""],
        "robotlb/paused": ["true or false", "^(true|t|yes|y|on|1|enabled|false|f|no|n|off|0|disabled)$"],
        "robotlb/reconcile-at": ["any text", ""],
        "robotlb/shared-balancer": ["a name of up to 63 letters, digits, inner dots, hyphens and underscores; or `cluster:` and such a name", "^((cluster:)?[a-z0-9]([a-z0-9._-]{0,61}[a-z0-9])?)$"]
      }
    name: shapes
  - expression: |-
      {
        "robotlb/lb-check-interval": [3, 60],
        "robotlb/lb-cookie-lifetime": [30, 86400],
        "robotlb/lb-idle-timeout": [30, 300],
        "robotlb/lb-retries": [1, 5],
        "robotlb/lb-timeout": [1, 60]
      }
    name: ranges
  - expression: '["robotlb/lb-protocol", "robotlb/lb-proxy-mode", "robotlb/lb-certificates",
      "robotlb/lb-certificate-domains", "robotlb/lb-redirect-http", "robotlb/lb-sticky-sessions",
      "robotlb/lb-cookie-name", "robotlb/lb-cookie-lifetime", "robotlb/lb-idle-timeout",
      "robotlb/lb-check-interval", "robotlb/lb-timeout", "robotlb/lb-retries", "robotlb/lb-check-protocol",
      "robotlb/lb-check-port", "robotlb/lb-check-path", "robotlb/lb-check-host", "robotlb/lb-check-status-codes",
      "robotlb/lb-check-response", "robotlb/lb-check-tls", "robotlb/lb-check-local-endpoints"]'
    name: perPort
  - expression: |-
      object.metadata.?annotations.orValue({}).filter(k, k.lowerAscii().startsWith('robotlb/')).map(k, {
        'written': string(k), 'key': k.lowerAscii().split('.')[0], 'suffix': k.lowerAscii().find('[.].*'),
        'value': object.metadata.annotations[k].trim().replace('\u0130', 'i').replace('\u212a', 'k').lowerAscii()
      })
    name: annotations
  - expression: object.spec.?ports.orValue([]).map(p, '.' + string(p.port)) + object.spec.?ports.orValue([]).map(p,
      '.' + p.?name.orValue(''))
    name: suffixes
  - expression: variables.annotations.filter(a, !(a.key in variables.shapes)).map(a,
      a.written)
    name: unknown
  - expression: variables.annotations.filter(a, a.key in variables.shapes && a.suffix
      != '' && !(a.key in variables.perPort && a.suffix in variables.suffixes)).map(a,
      a.written)
    name: misplaced
  - expression: |-
      variables.annotations.filter(a, a.key in variables.shapes && a.value != '' && (
        !a.value.matches(variables.shapes[a.key][1]) ||
        a.key in variables.ranges && a.value.matches('^[0-9]{1,18}s?$') &&
          [int(a.value.find('[0-9]+'))].exists(n, n < variables.ranges[a.key][0] || n > variables.ranges[a.key][1])
      )).map(a, a.written + ' is invalid: expected ' + variables.shapes[a.key][0])
    name: invalid
  - expression: object.spec.?loadBalancerClass.orValue('')
    name: class
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-deny
spec:
  policyName: robotlb-deny
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-warn
spec:
  policyName: robotlb-warn
  validationActions:
  - Warn
