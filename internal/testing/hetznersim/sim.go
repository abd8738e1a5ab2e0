package hetznersim

import (
	"cmp"
	"net/netip"
	"sync"
	"time"
)

const (
	// DefaultToken is the read-write token when [Options] names none.
	DefaultToken = "simulated0token0simulated0token0simulated0token0simulated0token0" //nolint:gosec // Opens nothing but the simulator.
	// DefaultQuota is the number of balancers a new Hetzner account may have.
	DefaultQuota = 20

	// IDs start high so that tests catch a client that stores them in a narrower integer.
	firstResourceID = 5_000_000_000
	firstActionID   = 600_000_000_000_000
)

// Clock tells the simulator the time.
type Clock interface {
	Now() time.Time
}

type realClock struct{}

func (realClock) Now() time.Time { return time.Now() }

// Options configures a simulator. The zero value is usable.
type Options struct {
	Switches Switches
	// Clock defaults to the real time.
	Clock Clock
	// Token defaults to DefaultToken.
	Token string
	// Quota defaults to DefaultQuota.
	Quota int
	// Latency is slept before each request, in real time whatever the Clock.
	Latency time.Duration
	// OwnAllIPs makes every public address outside the Cloud count as a Robot
	// server of the project's owner.
	OwnAllIPs bool
}

// Sim is one simulated Hetzner Cloud project.
type Sim struct {
	clock   Clock
	latency time.Duration

	mu       sync.Mutex
	now      time.Time
	switches Switches

	tokens       map[string]access
	budget       bucket
	actionBudget bucket
	quota        int

	lastID       int64
	lastActionID int64
	lastAddress  uint32
	lastRequest  uint64

	// A stored balancer is replaced, never changed, so that a refused change leaves no trace and
	// observers can be shown the state before and after.
	balancers    map[int64]*Balancer
	lingering    map[int64]lingeringNetwork
	health       []healthRule
	traffic      map[int64]Traffic
	answers      Answers
	checks       map[int64]map[checkKey]checkState
	networks     map[int64]*Network
	servers      map[int64]*Server
	primaryIPs   map[int64]*PrimaryIP
	certificates map[int64]*Certificate
	actions      map[int64]*action
	running      []*action

	ownAllIPs        bool
	robotIPs         map[netip.Addr]bool
	refusedIPs       map[netip.Addr]Code
	dnsZones         []string
	issuanceFailures map[string]Code
	deprecations     map[string]*deprecation

	faults        []*activeFault
	faultsCleared chan struct{}
	delayed       []delayedCall
	hook          func(Request) error
	log           []Request

	observers  []func(Change)
	changes    []Change
	delivering bool
}

// New returns an empty project with a full request budget.
func New(opts Options) *Sim {
	clock := opts.Clock
	if clock == nil {
		clock = realClock{}
	}
	return &Sim{
		clock:            clock,
		latency:          opts.Latency,
		switches:         opts.Switches,
		tokens:           map[string]access{cmp.Or(opts.Token, DefaultToken): readWrite},
		budget:           bucket{limit: RequestsPerHour},
		actionBudget:     bucket{limit: ActionRequestsPerHour},
		quota:            cmp.Or(opts.Quota, DefaultQuota),
		lastID:           firstResourceID,
		lastActionID:     firstActionID,
		balancers:        map[int64]*Balancer{},
		lingering:        map[int64]lingeringNetwork{},
		traffic:          map[int64]Traffic{},
		checks:           map[int64]map[checkKey]checkState{},
		networks:         map[int64]*Network{},
		servers:          map[int64]*Server{},
		primaryIPs:       map[int64]*PrimaryIP{},
		certificates:     map[int64]*Certificate{},
		actions:          map[int64]*action{},
		ownAllIPs:        opts.OwnAllIPs,
		robotIPs:         map[netip.Addr]bool{},
		refusedIPs:       map[netip.Addr]Code{},
		issuanceFailures: map[string]Code{},
		deprecations:     map[string]*deprecation{},
		faultsCleared:    make(chan struct{}),
	}
}

// SetSwitches changes the behaviour for requests from now on.
func (s *Sim) SetSwitches(switches Switches) {
	s.lock()
	defer s.unlock()
	s.switches = switches
}

// SetQuota sets how many balancers the account may have.
func (s *Sim) SetQuota(balancers int) {
	s.lock()
	defer s.unlock()
	s.quota = balancers
}

// lock takes the mutex and brings the state up to the clock.
func (s *Sim) lock() {
	s.mu.Lock()
	s.advance(s.clock.Now())
}

// unlock releases the mutex and tells the observers what changed meanwhile.
func (s *Sim) unlock() {
	deliver := len(s.changes) > 0 && !s.delivering
	if deliver {
		s.delivering = true
	}
	s.mu.Unlock()
	if deliver {
		s.deliverChanges()
	}
}

func (s *Sim) nextID() int64 {
	s.lastID++
	return s.lastID
}
