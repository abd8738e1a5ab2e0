package plan

import (
	"reflect"
	"strings"

	"robotlb/internal/balancer"
)

// Key identifies a step across the plans of one attempt: its type, and the
// thing that it acts on. The values that it sets are not part of it.
type Key struct {
	step    reflect.Type
	subject subject
}

// KeyOf returns the step's key.
func KeyOf(step Step) Key { return Key{reflect.TypeOf(step), step.subject()} }

// subject tells apart steps of the same type. Each type fills in the fields that it needs.
type subject struct {
	id      int64
	port    int
	name    string
	target  balancer.Target
	ipv6    bool
	purpose Purpose
	final   bool
}

func (s Create) subject() subject { return subject{name: s.Balancer.Name} }
func (s Delete) subject() subject { return subject{id: s.Balancer.ID} }

func (s SetLabels) subject() subject {
	return subject{id: s.Balancer.ID, purpose: s.Purpose, final: s.Final}
}

func (Rename) subject() subject          { return subject{} }
func (Protect) subject() subject         { return subject{} }
func (ChangeType) subject() subject      { return subject{} }
func (ChangeAlgorithm) subject() subject { return subject{} }
func (SetPublic) subject() subject       { return subject{} }
func (s SetReverseDNS) subject() subject { return subject{ipv6: s.IPv6} }

func (s Attach) subject() subject       { return subject{id: s.Network.ID} }
func (s Detach) subject() subject       { return subject{id: s.Network} }
func (s AddTarget) subject() subject    { return subject{target: s.Target} }
func (s RemoveTarget) subject() subject { return subject{target: s.Target} }

func (s AddListener) subject() subject    { return subject{port: s.Listener.Port} }
func (s UpdateListener) subject() subject { return subject{port: s.To.Port} }
func (s RemoveListener) subject() subject { return subject{port: s.Listener.Port} }

func (s OrderCertificate) subject() subject  { return subject{name: strings.Join(s.Domains, ",")} }
func (s RetryCertificate) subject() subject  { return subject{id: s.Certificate.ID} }
func (s DeleteCertificate) subject() subject { return subject{id: s.Certificate.ID} }
