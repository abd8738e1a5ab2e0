{{- $policy := dict "root" . "action" "warn" "operations" "CREATE, UPDATE" }}
{{- $class := (include "robotlb.env" . | fromJson).ROBOTLB_LOAD_BALANCER_CLASS | default "" | trim | default "robotlb" }}
{{- if include "robotlb.admits" $policy -}}
{{ include "robotlb.admissionPolicy" $policy }}
    - name: may-concern-robotlb
      expression: has(object.spec.loadBalancerClass) || object.metadata.?annotations.orValue({}).exists(k, k.lowerAscii().startsWith('robotlb/'))
  variables:
    {{- .Files.Get "files/admission/warn.yaml" | trim | splitList "\n" | rest | join "\n" | nindent 4 }}
    - name: annotations
      expression: |-
        object.metadata.?annotations.orValue({}).filter(k, k.lowerAscii().startsWith('robotlb/')).map(k, {
          'written': string(k), 'key': k.lowerAscii().split('.')[0], 'suffix': k.lowerAscii().find('[.].*'),
          'value': object.metadata.annotations[k].{{ include "robotlb.normalize" . }}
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
        variables.class == {{ quote $class }} || 'robotlb/finalizer' in object.metadata.?finalizers.orValue([]) ||
        !([variables.class] + variables.class.findAll('[^./]+')).exists(part,
          part.lowerAscii().findAll('[a-z0-9]+').join('').matches('{{ include "robotlb.nearClass" $class }}'))
      message: >-
        robotlb serves the loadBalancerClass {{ quote $class }}, and leaves this similar one alone.
        If it is a typo, re-create the Service, since its class cannot be changed
{{- end }}
