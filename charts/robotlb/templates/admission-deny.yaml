{{- $policy := dict "root" . "action" "deny" "operations" "UPDATE" }}
{{- if include "robotlb.admits" $policy -}}
{{ include "robotlb.admissionPolicy" $policy }}
    - name: had-few-annotations
      expression: size(oldObject.metadata.?annotations.orValue({})) <= 1024
    - name: served-by-robotlb
      expression: >-
        'robotlb/finalizer' in oldObject.metadata.?finalizers.orValue([]) &&
        object.spec.type == 'LoadBalancer' && !has(object.metadata.deletionTimestamp)
  variables:
    {{- .Files.Get "files/admission/deny.yaml" | trim | splitList "\n" | rest | join "\n" | nindent 4 }}
    # This and the next two have one entry for the new Service, and one for the old.
    - name: annotations
      expression: |-
        [object, oldObject].map(s, s.metadata.?annotations.orValue({}).map(k, {
          'written': string(k), 'key': k.lowerAscii(), 'value': s.metadata.annotations[k].{{ include "robotlb.normalize" . }}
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
{{- end }}
