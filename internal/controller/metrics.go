package controller

import (
	"cmp"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/lbsync"
	"robotlb/internal/metrics"
	"robotlb/internal/owner"
)

// Snapshot gathers the gauges from what is known, with no request.
func (r *Reconciler) Snapshot() metrics.Snapshot {
	gate := r.Hetzner.Gate()
	snapshot := metrics.Snapshot{GateClosed: gate.Closed(), Requests: r.Syncer.Scheduler.Totals()}
	if r.Policy != nil {
		snapshot.PolicyFailing = new(r.Policy.Failing())
	}
	if budget, known := gate.Budget(); known {
		snapshot.Budget = &budget
	}
	balancers, listed := r.Hetzner.Balancers()
	if listed {
		leftovers, _ := r.survey(lbsync.Known(r.Hetzner), r.Cache.AllServices()).Leftovers()
		snapshot.Leftovers, snapshot.Balancers = &leftovers, r.billed(balancers, leftovers)
	}

	byUID := make(map[string]*balancer.Balancer, len(balancers))
	byMember := map[owner.Holder]*balancer.Balancer{}
	for _, b := range balancers {
		for _, holder := range owner.MembershipOf(b).Members() {
			if owner.InCluster(b, r.Settings.Cluster) && !owner.HandedOver(b) {
				byMember[holder] = b
			}
		}
		// HCCM's label, which alone is on a balancer that another tool made, counts only where robotlb's is on none.
		if uid := owner.ServiceUID(b); owner.HasOwner(b) || r.Settings.ReplaceHCCM && byUID[uid] == nil {
			byUID[uid] = b
		}
	}
	certificates := r.Hetzner.Certificates()
	for key, tracked := range r.services.all() {
		service := metrics.Service{Namespace: key.Namespace, Name: key.Name, Ready: tracked.ready.Load(), Paused: tracked.paused.Load()}
		// A series that starts at zero lets Prometheus see its first increase.
		snapshot.Requests[key] += 0
		if b := cmp.Or(byUID[string(tracked.uid)], owner.PartOf(byMember[owner.HolderFor(balancer.Key(key))], balancer.Key(key)), r.external(key, balancers)); b != nil {
			service.SharedBalancer = owner.GroupOf(b).String()
			service.Health, service.Expiries = &balancer.HealthCounts{Unknown: len(b.Reached())}, expiries(b.Presented(certificates))
			if report := tracked.health.Load(); report != nil {
				service.Health = &report.Counts
			}
		}
		snapshot.Services = append(snapshot.Services, service)
	}
	return snapshot
}

func expiries(certificates []balancer.Certificate) map[string]time.Time {
	byName := make(map[string]time.Time, len(certificates))
	for _, certificate := range certificates {
		if !certificate.Expires.IsZero() {
			byName[certificate.Name] = certificate.Expires
		}
	}
	return byName
}

// Entries counts what the Reconciler remembers, so that a leak can be seen.
type Entries struct{ Records, Memo, Backoff int }

// Entries returns the counts. A Service and its balancer are one record.
func (r *Reconciler) Entries() Entries {
	return Entries{Records: max(len(r.services.all()), r.Syncer.Len()), Memo: r.hashes.Len(), Backoff: r.backoff.Len()}
}
