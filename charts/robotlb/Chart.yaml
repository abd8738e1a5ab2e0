apiVersion: v2
name: robotlb
description: Hetzner Cloud Load Balancers for Kubernetes Services on bare-metal (Robot) nodes. Needs Kubernetes 1.22 or later.
# There is no kubeVersion, because some tools that render a chart without a cluster claim to be 1.20, and would fail.
type: application
# hack/package.sh sets both from the release's tag, and adds annotations. "dev" is the tag that a plain "make image" builds.
version: 0.1.0
appVersion: dev
keywords: [hetzner, robot, bare-metal, load-balancer]
