# Generated from charts/robotlb by "make generate". Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: robotlb-warn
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
        operations: [CREATE, UPDATE]
  matchConditions:
    # With many more, the request could time out before the limit of cost is reached.
    - name: few-annotations
      expression: size(object.metadata.?annotations.orValue({})) <= 1024
    - name: may-concern-robotlb
      expression: has(object.spec.loadBalancerClass) || object.metadata.?annotations.orValue({}).exists(k, k.lowerAscii().startsWith('robotlb/'))
  variables:
    - name: shapes
      expression: |-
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
    - name: ranges
      expression: |-
        {
          "robotlb/lb-check-interval": [3, 60],
          "robotlb/lb-cookie-lifetime": [30, 86400],
          "robotlb/lb-idle-timeout": [30, 300],
          "robotlb/lb-retries": [1, 5],
          "robotlb/lb-timeout": [1, 60]
        }
    - name: perPort
      expression: |-
        ["robotlb/lb-protocol", "robotlb/lb-proxy-mode", "robotlb/lb-certificates", "robotlb/lb-certificate-domains", "robotlb/lb-redirect-http", "robotlb/lb-sticky-sessions", "robotlb/lb-cookie-name", "robotlb/lb-cookie-lifetime", "robotlb/lb-idle-timeout", "robotlb/lb-check-interval", "robotlb/lb-timeout", "robotlb/lb-retries", "robotlb/lb-check-protocol", "robotlb/lb-check-port", "robotlb/lb-check-path", "robotlb/lb-check-host", "robotlb/lb-check-status-codes", "robotlb/lb-check-response", "robotlb/lb-check-tls", "robotlb/lb-check-local-endpoints"]
    - name: annotations
      expression: |-
        object.metadata.?annotations.orValue({}).filter(k, k.lowerAscii().startsWith('robotlb/')).map(k, {
          'written': string(k), 'key': k.lowerAscii().split('.')[0], 'suffix': k.lowerAscii().find('[.].*'),
          'value': object.metadata.annotations[k].trim().replace('\u0130', 'i').replace('\u212a', 'k').lowerAscii()
        })
    - name: suffixes
      expression: object.spec.?ports.orValue([]).map(p, '.' + string(p.port)) + object.spec.?ports.orValue([]).map(p, '.' + p.?name.orValue(''))
    - name: unknown
      expression: variables.annotations.filter(a, !(a.key in variables.shapes)).map(a, a.written)
    - name: misplaced
      expression: >-
        variables.annotations.filter(a, a.key in variables.shapes && a.suffix != '' &&
        !(a.key in variables.perPort && a.suffix in variables.suffixes)).map(a, a.written)
    - name: invalid
      expression: |-
        variables.annotations.filter(a, a.key in variables.shapes && a.value != '' && (
          !a.value.matches(variables.shapes[a.key][1]) ||
          a.key in variables.ranges && a.value.matches('^[0-9]{1,18}s?$') &&
            [int(a.value.find('[0-9]+'))].exists(n, n < variables.ranges[a.key][0] || n > variables.ranges[a.key][1])
        )).map(a, a.written + ' is invalid: expected ' + variables.shapes[a.key][0])
    - name: class
      expression: object.spec.?loadBalancerClass.orValue('')
  # The fixed message takes the place of one that is too long.
  validations:
    - expression: size(variables.unknown) == 0
      messageExpression: "'robotlb does not know ' + variables.unknown.join(', ') + '; check the spelling'"
      message: robotlb does not know many of the robotlb/ annotations; robotlb plan names them
    - expression: size(variables.misplaced) == 0
      messageExpression: >-
        'robotlb cannot use the suffix of ' + variables.misplaced.join(', ') +
        '; it must be the number or name of a port of the Service, on a setting of listeners or health checks'
      message: robotlb cannot use the suffix of many robotlb/ annotations; robotlb plan names them
    - expression: size(variables.invalid) == 0
      messageExpression: variables.invalid.join('; ')
      message: many robotlb/ annotations are invalid; robotlb plan names them
    # The finalizer shows that the class is that of another installation.
    - expression: |-
        variables.class == "robotlb" || 'robotlb/finalizer' in object.metadata.?finalizers.orValue([]) ||
        !([variables.class] + variables.class.findAll('[^./]+')).exists(part,
          part.lowerAscii().findAll('[a-z0-9]+').join('').matches('^(robotlb[a-z]?|[a-z]?r?obotlb|orbotlb|r[a-z]?o?botlb|rbootlb|ro[a-z]?b?otlb|roobtlb|rob[a-z]?o?tlb|robtolb|robo[a-z]?t?lb|roboltb|robot[a-z]?l?b|robotbl|robotl[a-z]?b?)$'))
      message: >-
        robotlb serves the loadBalancerClass "robotlb", and leaves this similar one alone.
        If it is a typo, re-create the Service, since its class cannot be changed
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: robotlb-warn
  labels:
    app.kubernetes.io/name: "robotlb"
    app.kubernetes.io/instance: "robotlb"
spec:
  policyName: robotlb-warn
  validationActions: [Warn]
