package annotation

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// ServicePort is what a suffix can refer to.
type ServicePort struct {
	Number int
	Name   string
	// NotTCP says that the port can have no listener, whatever its annotations.
	NotTCP bool
}

// Parsed is a Service's annotations, laid over the defaults.
type Parsed struct {
	// Values are those without a suffix.
	Values
	// Ports holds the values for each port, by number.
	Ports    map[int]Values
	Warnings []notice.Notice
}

// Parse reads a Service's annotations. Its error is a *notice.Problem that names every bad value.
// The result is valid even then, and says which keys are broken.
func Parse(annotations map[string]string, defaults Values, ports []ServicePort) (Parsed, error) {
	keys := Keys(annotations)
	p := parser{parsed: Parsed{Values: defaults, Ports: map[int]Values{}}}
	p.parsed.Warnings = append(unreadHCCMWarnings(annotations, defaults.HCCM.Read), foreignWarnings(annotations)...)
	p.allPorts, p.misses = ports, protectiveMisses(annotations)
	ports = slicex.Without(ports, func(port ServicePort) bool { return port.NotTCP })
	if defaults.HCCM.Read {
		p.readHCCM(annotations)
	}
	if len(keys) > MaxKeys {
		keys = p.dropPortKeys(keys)
	}
	var suffixed []entry
	for _, written := range keys {
		switch e, ok := p.recognize(written, annotations[written]); {
		case !ok:
		case e.origin.Level == Port:
			suffixed = append(suffixed, e)
		default:
			p.apply(&p.parsed.Values, e)
		}
	}
	for _, port := range ports {
		p.parsed.Ports[port.Number] = p.parsed.Values
	}
	for _, e := range suffixed {
		p.applyToPort(e, ports)
	}
	for _, miss := range p.misses {
		p.rejectNearMiss(miss, ports)
	}
	p.countUnlisted()
	if p.tooMany != nil {
		return p.parsed, p.tooMany
	}
	if len(p.invalid) > 0 {
		return p.parsed, notice.Stop(notice.InvalidAnnotation, "%s. Correct or remove it; until then that setting stays as it is, and no balancer is created.", notice.List(p.invalid))
	}
	return p.parsed, p.conflict
}

// dropPortKeys is for a Service past the limit of keys. It leaves only those for the whole balancer,
// which are few, and counts every setting of a listener as broken.
func (p *parser) dropPortKeys(keys []string) []string {
	p.tooMany = notice.Stop(notice.InvalidAnnotation, "The Service has %d robotlb/ annotations, and the limit is %d. Remove some.", len(keys), MaxKeys)
	for _, key := range Table {
		if key.PerPort() {
			p.parsed.markBroken(key.Name, Port)
		}
	}
	return slices.DeleteFunc(keys, func(written string) bool {
		key, suffix, known := lookUp(written)
		return !known || suffix != "" || key.PerPort()
	})
}

// Keys lists the robotlb/ keys among the annotations, sorted.
func Keys(annotations map[string]string) []string {
	var keys []string
	for key := range annotations {
		if isOurs(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func isOurs(key string) bool {
	return len(key) >= len(Prefix) && strings.EqualFold(key[:len(Prefix)], Prefix)
}

type entry struct {
	key    Key
	suffix string
	origin Origin
}

type parser struct {
	parsed   Parsed
	allPorts []ServicePort
	misses   []protectiveMiss
	invalid  []string
	tooMany  error
	conflict error
	unknown  int
}

func lookUp(written string) (key Key, suffix string, known bool) {
	name, suffix, _ := strings.Cut(strings.ToLower(written[len(Prefix):]), ".")
	key, known = byName[Name(name)]
	return key, suffix, known
}

func (p *parser) recognize(written, text string) (entry, bool) {
	key, suffix, known := lookUp(written)
	e := entry{key: key, suffix: suffix, origin: Origin{Level: Service, Key: written, Text: text}}
	switch _, missed := missedProtection(written, text); {
	case missed:
		return e, false
	case !known:
		p.warnUnknown(func() string {
			return fmt.Sprintf("Annotation %s is unknown and has no effect. The closest known one is %s.", notice.Quote(written), nearest(written))
		})
		return e, false
	case suffix != "" && !key.PerPort():
		p.warnUnknown(func() string {
			return fmt.Sprintf("Annotation %s has no effect: %s applies to the whole balancer and takes no port. Remove the suffix.", notice.Quote(written), key.Name.Key())
		})
		return e, false
	case suffix != "":
		e.origin.Level = Port
	}
	return e, true
}

func (p *parser) apply(values *Values, e entry) {
	if err := values.set(e.key, e.origin); err != nil {
		p.reject(values, e.key.Name, e.origin, err)
	}
}

func (p *parser) reject(values *Values, name Name, origin Origin, err error) {
	p.invalid = append(p.invalid, fmt.Sprintf("Annotation %s is invalid: %v", origin, err))
	values.markBroken(name, origin.Level)
}

func (p *parser) applyToPort(e entry, ports []ServicePort) {
	i := portIndex(ports, e.suffix)
	if e.key.Name == Protocol && isNone.passes(e.origin.Text) && portIndex(p.allPorts, e.suffix) < 0 {
		p.misses = append(p.misses, protectiveMiss{e.origin, Protocol, e.suffix})
		return
	}
	if i < 0 {
		p.warnUnknown(func() string {
			return fmt.Sprintf("Annotation %s has no effect: its suffix is not the number or name of a TCP port of the Service (%s).", notice.Quote(e.origin.Key), describe(ports))
		})
		return
	}
	values := p.parsed.Ports[ports[i].Number]
	earlier := values.Origin(e.key.Name)
	p.apply(&values, e)
	later := values.Origin(e.key.Name)
	if earlier.Level == Port && !sameValues(values, p.parsed.Ports[ports[i].Number]) {
		p.conflict = notice.Stop(notice.ConflictingSettings, "%s and %s set the same port. Remove one of them.", earlier, later)
		values.markBroken(e.key.Name, Port)
	}
	p.parsed.Ports[ports[i].Number] = values
}

// portIndex returns the index of the port that a suffix names, or -1.
func portIndex(ports []ServicePort, suffix string) int {
	return slices.IndexFunc(ports, func(port ServicePort) bool {
		return suffix != "" && suffix == port.Name || suffix == strconv.Itoa(port.Number)
	})
}

func sameValues(a, b Values) bool {
	a.origins, b.origins, a.broken, b.broken = nil, nil, nil, nil
	return reflect.DeepEqual(a, b)
}

func describe(ports []ServicePort) string {
	if len(ports) == 0 {
		return "it has none"
	}
	var names []string
	for _, port := range ports {
		names = append(names, strings.TrimSuffix(fmt.Sprintf("%d or %s", port.Number, port.Name), " or "))
	}
	return "it has " + notice.List(names)
}

// maxUnknownWarnings bounds the events that one Service can cause.
const maxUnknownWarnings = 10

func (p *parser) warnUnknown(message func() string) {
	if p.unknown++; p.unknown <= maxUnknownWarnings {
		p.parsed.Warnings = append(p.parsed.Warnings, notice.Notice{Reason: notice.UnknownAnnotation, Message: message()})
	}
}

func (p *parser) countUnlisted() {
	if more := p.unknown - maxUnknownWarnings; more > 0 {
		p.parsed.Warnings = append(p.parsed.Warnings, notice.New(notice.UnknownAnnotation,
			"%d more robotlb/ annotations have no effect. Fix the ones named to see the rest.", more))
	}
}
