# Generated from charts/robotlb by "make generate". Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: robotlb-deny
  labels:
    app.kubernetes.io/name: "robotlb"
    app.kubernetes.io/instance: "robotlb"
spec:
  # An expression that fails or costs too much lets the request pass.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        operations: [UPDATE]
  matchConditions:
    # With many more, the request could time out before the limit of cost is reached.
    - name: few-annotations
      expression: size(object.metadata.?annotations.orValue({})) <= 1024
    - name: had-few-annotations
      expression: size(oldObject.metadata.?annotations.orValue({})) <= 1024
    - name: served-by-robotlb
      expression: >-
        'robotlb/finalizer' in oldObject.metadata.?finalizers.orValue([]) &&
        object.spec.type == 'LoadBalancer' && !has(object.metadata.deletionTimestamp)
  variables:
    - name: knownKeys
      expression: |-
        ["robotlb/balancer", "robotlb/shared-balancer", "robotlb/guest-of", "robotlb/balancer-type", "robotlb/lb-location", "robotlb/lb-network-zone", "robotlb/lb-algorithm", "robotlb/lb-labels", "robotlb/lb-network", "robotlb/lb-subnet", "robotlb/lb-private-ip", "robotlb/lb-private-targets", "robotlb/lb-public-interface", "robotlb/lb-publish-private-ip", "robotlb/lb-ipv6", "robotlb/lb-hostname", "robotlb/lb-reverse-dns", "robotlb/lb-reverse-dns-ipv4", "robotlb/lb-reverse-dns-ipv6", "robotlb/lb-primary-ip", "robotlb/ip-mode", "robotlb/node-selector", "robotlb/graceful", "robotlb/deletion-policy", "robotlb/lb-delete-protection", "robotlb/ignore-source-ranges", "robotlb/allow-interruption", "robotlb/allow-address-change", "robotlb/paused", "robotlb/ignore", "robotlb/reconcile-at", "robotlb/lb-protocol", "robotlb/lb-proxy-mode", "robotlb/lb-certificates", "robotlb/lb-certificate-domains", "robotlb/lb-redirect-http", "robotlb/lb-sticky-sessions", "robotlb/lb-cookie-name", "robotlb/lb-cookie-lifetime", "robotlb/lb-idle-timeout", "robotlb/lb-check-interval", "robotlb/lb-timeout", "robotlb/lb-retries", "robotlb/lb-check-protocol", "robotlb/lb-check-port", "robotlb/lb-check-path", "robotlb/lb-check-host", "robotlb/lb-check-status-codes", "robotlb/lb-check-response", "robotlb/lb-check-tls", "robotlb/lb-check-local-endpoints"]
    - name: wishes
      expression: |-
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
    - name: conditions
      expression: |-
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
    - name: fillers
      expression: |-
        ["default", "lb", "load", "balancer", "loadbalancer", "enable", "enabled"]
    - name: negations
      expression: |-
        ["no", "disable", "disabled"]
    - name: patterns
      expression: |-
        {
          "hetznerPrefix": "^(.*(hetzner|robot[-.]?lb).*|[a-z]{0,2}(ro)?botlb|r[a-z]{0,2}(ob)?otlb|ro[a-z]{0,2}(bo)?tlb|rob[a-z]{0,2}(ot)?lb|robo[a-z]{0,2}(tl)?b|robot[a-z]{0,2}(lb)?|robotl[a-z]{0,2}b|robotlb[a-z]{1,2})/",
          "off": "^(false|f|no|n|off|0|disabled)$",
          "on": "^(true|t|yes|y|on|1|enabled)$",
          "privateAddress": "(^|,)\\s*((10\\.\\d+|172\\.(1[6-9]|2\\d|3[01])|192\\.168|100\\.(6[4-9]|[7-9]\\d|1[01]\\d|12[0-7]))\\.\\d+\\.\\d+|f[cd][0-9a-f]{2}(:[0-9a-f]{0,4}){2,7})\\s*(,|$)",
          "publicInterface": "^((robotlb)?(lb)?([a-z]{0,2}(pu)?blicinterface|p[a-z]{0,2}(ub)?licinterface|pu[a-z]{0,2}(bl)?icinterface|pub[a-z]{0,2}(li)?cinterface|publ[a-z]{0,2}(ic)?interface|publi[a-z]{0,2}(ci)?nterface|public[a-z]{0,2}(in)?terface|publici[a-z]{0,2}(nt)?erface|publicin[a-z]{0,2}(te)?rface|publicint[a-z]{0,2}(er)?face|publicinte[a-z]{0,2}(rf)?ace|publicinter[a-z]{0,2}(fa)?ce|publicinterf[a-z]{0,2}(ac)?e|publicinterfa[a-z]{0,2}(ce)?|publicinterfac[a-z]{0,2}e|publicinterface[a-z]{1,2}))$"
        }
    # This and the next two have one entry for the new Service, and one for the old.
    - name: annotations
      expression: |-
        [object, oldObject].map(s, s.metadata.?annotations.orValue({}).map(k, {
          'written': string(k), 'key': k.lowerAscii(), 'value': s.metadata.annotations[k].trim().replace('\u0130', 'i').replace('\u212a', 'k').lowerAscii()
        }).filter(a, a.value != ''))
    # As in Kubernetes, the field wins over the older annotation.
    - name: restricted
      expression: |-
        [object, oldObject].map(s, s.spec.?loadBalancerSourceRanges.orValue(
          s.metadata.?annotations[?'service.beta.kubernetes.io/load-balancer-source-ranges'].orValue('').split(',')
        )).map(ranges, ranges.exists(r, r.trim() != '') && !ranges.exists(r, r.trim().matches('^[0-9.]+/0$')))
    # The keys that ask for privacy. See annotation.PrivacyTables for the three forms of id.
    - name: wishing
      expression: |-
        variables.annotations.map(all, all.filter(a, !(a.key in variables.knownKeys) && (a.key in variables.wishes ? [a.key] :
          (a.key.matches('load-?balancer') ? ['*' + a.key.find('[^-./]*$')] : []) +
          (!a.key.contains('/') ? [a.key] : a.key.matches(variables.patterns.hetznerPrefix) ? [a.key.split('/')[1].split('.')[0]] : [])
            .map(name, name.findAll('[a-z]+'))
            .map(words, (words.exists(w, w in variables.negations) ? 'disable' : '') +
              words.filter(w, !(w in variables.fillers || w in variables.negations)).join(''))
            .map(letters, letters.matches(variables.patterns.publicInterface) ? '~publicinterface' : a.key.contains('/') ? '~' + letters : '')
        ).exists(id, id in variables.wishes && [variables.conditions[variables.wishes[id]]].all(c, a.value.matches(c[0]) && !a.value.matches(c[1])))
        ).map(a, a.written))
    - name: privateIP
      expression: "[object, oldObject].map(s, s.spec.?loadBalancerIP.orValue('').lowerAscii().matches(variables.patterns.privateAddress))"
    - name: switchedOn
      expression: variables.annotations[0].filter(a, a.value.matches(variables.patterns.on)).map(a, a.key)
    - name: publicInterface
      expression: variables.annotations[0].filter(a, a.key == 'robotlb/lb-public-interface').map(a, a.value)
    # Hetzner's own annotation, where robotlb obeys it.
    - name: disablePublicNetwork
      expression: |-
        oldObject.status.?conditions.orValue([]).exists(c, c.type == 'robotlb/ReplacesHCCM') && size(variables.publicInterface) == 0 ?
          object.metadata.?annotations.orValue({}).filter(k, k == 'load-balancer.hetzner.cloud/disable-public-network').map(k, object.metadata.annotations[k]) : []
    # The address behind a hostname ends the message of robotlb/Ready.
    - name: staysPublic
      expression: |-
        oldObject.status.?loadBalancer.?ingress.orValue([]).exists(i, has(i.ip) ? !i.ip.matches(variables.patterns.privateAddress) :
          !oldObject.status.?conditions.orValue([]).exists(c, c.type == 'robotlb/Ready' &&
            c.message.find(' [0-9.]+[.]$').find('[0-9.]*[0-9]').matches(variables.patterns.privateAddress))) &&
        !('robotlb/ignore' in variables.switchedOn) &&
        !variables.publicInterface.exists(v, v.matches(variables.patterns.off)) &&
        !variables.disablePublicNetwork.exists(v, v in ['1', 't', 'T', 'true', 'True', 'TRUE'])
  # Not the default reason, Invalid, on which "kubectl apply --force" deletes the Service and so its address.
  validations:
    - reason: Forbidden
      expression: >-
        !variables.restricted[0] || variables.restricted[1] || !variables.staysPublic ||
        'robotlb/ignore-source-ranges' in variables.switchedOn
      message: >-
        a Hetzner balancer cannot enforce loadBalancerSourceRanges, so everyone on the internet could still connect.
        Make it private with the annotation robotlb/lb-public-interface: "false" and allow its whole network,
        or filter in the application and add robotlb/ignore-source-ranges: "true"
    - reason: Forbidden
      expression: >-
        !variables.staysPublic || size(variables.publicInterface + variables.disablePublicNetwork) > 0 ||
        size(variables.wishing[0]) == 0 && !variables.privateIP[0] || size(variables.wishing[1]) > 0 || variables.privateIP[1]
      messageExpression: >-
        (variables.privateIP[0] ? 'spec.loadBalancerIP' : variables.wishing[0][0]) +
        ' asks for a private balancer in a way that robotlb does not read, so everyone on the internet could still connect.' +
        ' Make it private with the annotation robotlb/lb-public-interface: "false", or keep it public with "true"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: robotlb-deny
  labels:
    app.kubernetes.io/name: "robotlb"
    app.kubernetes.io/instance: "robotlb"
spec:
  policyName: robotlb-deny
  validationActions: [Deny]
