package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"
)

const invitation = `
The cluster has two nodes and no kubelet, so Pods never start and no traffic flows. In another terminal:

  cd %s
  export KUBECONFIG=%s
  export PATH=%s:%s:"$PATH"
  export %s

Things to try:

  robotlb plan -f web.yaml
  kubectl apply -f web.yaml
  kubectl get service web --watch
  kubectl apply -f robot-3.yaml
  kubectl annotate service web robotlb/lb-proxy-mode=true
  kubectl annotate service web robotlb/lb-retires=5
  kubectl describe service web
  kubectl annotate service web robotlb/shared-balancer=edge
  kubectl apply -f mqtt.yaml
  robotlb status
  robotlb status default/web
  curl -H "Authorization: Bearer $ROBOTLB_HCLOUD_TOKEN" $ROBOTLB_HCLOUD_ENDPOINT/load_balancers
  curl %s
  tail -f %s

Each request to the simulator appears below. Ctrl-C stops everything and removes its files.

`

func (s *demoEnv) playground(ctx context.Context) error {
	fmt.Printf(invitation, s.rig.Dir, s.rig.Kubeconfig, filepath.Dir(s.robotlbPath), filepath.Dir(s.kubectlPath),
		strings.Join(s.project.Variables(), "\n  export "), s.operator.MetricsURL(), filepath.Base(s.operator.Log))
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(200 * time.Millisecond):
		}
		for _, request := range s.newRequests() {
			fmt.Println(request.Time.Format(time.TimeOnly), describe(request))
		}
	}
}
