# Generated from internal/annotation by "make generate". Do not edit.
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
