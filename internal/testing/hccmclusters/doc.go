// Package hccmclusters holds clusters as hetznercloud/hcloud-cloud-controller-manager (HCCM) left them.
//
// The files in testdata were recorded from HCCM's main branch of 2026-08-19, after v1.35.0, running against a real
// kube-apiserver and a simulator of Hetzner. That simulator gave every balancer the same time of creation, and the
// Services have none. The network and the cloud servers were not recorded, so [Cluster.Seed] derives them.
//
// The package imports nothing of the operator, so that it cannot share the operator's mistakes.
package hccmclusters
