package operator

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"robotlb/internal/cluster"
	"robotlb/internal/leader"
	"robotlb/internal/options"
)

// writeAccess is how the reconciler's writes get out.
type writeAccess struct {
	kubernetes client.Client
	// beforeHetznerWrite is nil without leader election.
	beforeHetznerWrite func(context.Context) error
}

// renewDeadline leaves a third of the Lease's duration for the leader's last writes to arrive.
func renewDeadline(election options.Election) time.Duration { return election.TTL * 2 / 3 }

// newManager returns a manager and, if it takes part in an election, ties all writes to its Lease.
func newManager(restConfig *rest.Config, config Config) (manager.Manager, writeAccess, error) {
	election, managerOptions := config.Options.Election, managerOptions(config)
	fence := leader.NewFence(renewDeadline(election))
	managerOptions.LeaderElectionResourceLockInterface = fence
	mgr, err := manager.New(restConfig, managerOptions)
	if err != nil {
		return nil, writeAccess{}, fmt.Errorf("cannot start; if a port is taken, set ROBOTLB_HEALTH_PROBE_BIND_ADDRESS: %w", err)
	}

	var access writeAccess
	writeConfig := rest.CopyConfig(restConfig)
	if election.Enabled {
		// The lock comes after the manager, which records its events.
		fence.Interface, err = leaderelection.NewResourceLock(rest.CopyConfig(restConfig), mgr, leaderelection.Options{
			LeaderElection:          true,
			LeaderElectionNamespace: election.Namespace,
			LeaderElectionID:        election.LeaseName,
			RenewDeadline:           renewDeadline(election),
		})
		if err != nil {
			return nil, writeAccess{}, fmt.Errorf("cannot set up leader election: %w", err)
		}
		writeConfig.Wrap(fence.Transport)
		access.beforeHetznerWrite = fence.Wait
	}
	access.kubernetes, err = cluster.NewClient(writeConfig)
	return mgr, access, err
}
