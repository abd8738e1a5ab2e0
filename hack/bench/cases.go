package main

import "context"

type benchCase struct {
	name string
	run  func(*world, context.Context) ([]row, error)
}

func (c benchCase) String() string { return c.name }

// cases are in the order that needs the least setting up between them.
var cases = []benchCase{
	{"create", (*world).create},
	{"node", (*world).joinAndLeave},
	{"edits", (*world).foreignEdits},
	{"heartbeat", (*world).heartbeats},
	{"restart", (*world).restart},
	{"resync", (*world).resync},
	{"neighbour", (*world).neighbour},
	{"refused", (*world).refusedNode},
	{"delete", (*world).deleteAll},
	{"fallback", (*world).fallbackCreate},
	{"slow", (*world).slowActions},
	{"crowd", (*world).crowd},
}

var sharedCases = []benchCase{
	{"shared-start", (*world).sharedStart},
	{"shared-node", (*world).sharedJoinAndLeave},
	{"shared-restart", (*world).restart},
	{"shared-edits", (*world).sharedEdits},
	{"shared-delete", (*world).sharedDeleteAll},
	{"shared-arrivals", (*world).sharedArrivals},
}

var groupCases = []benchCase{
	{"groups-node", (*world).groupsJoin},
}

var simulatedCases = []benchCase{
	{"spenders", (*world).slowedSpenders},
	{"outage", (*world).outage},
	{"api-outage", (*world).apiOutage},
	{"local", (*world).local},
	{"hour", (*world).flappingHour},
}

// then joins acts into one.
func then(acts ...func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, act := range acts {
			if err := act(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}
