package annotation

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"robotlb/internal/notice"
)

// A protective annotation keeps an address or keeps a port closed. Passing over a typo in one does harm
// that cannot be undone, so a near miss counts as a broken setting and not as an unknown key.

var (
	notDelete = among("`delete`", append([]string{string(Delete)}, falseWords...)...).negated()
	isNone    = among("`none`", append([]string{"none"}, falseWords...)...)
)

// protectiveNames holds, for each protective annotation, its own name and then others that people may write for it.
var protectiveNames = []struct {
	meant Name
	names []nearMiss
}{
	{DeletionPolicyName, []nearMiss{{"deletionpolicy", 3, notDelete}, {"deletepolicy", 2, notDelete}, {"reclaimpolicy", 2, notDelete}, {"retain", 1, notDelete}}},
	{DeleteProtection, []nearMiss{{"deleteprotection", 4, notFalse}, {"protection", 1, notFalse}, {"protect", 0, notFalse}, {"protected", 0, notFalse}}},
	{Protocol, []nearMiss{{"protocol", 2, isNone}}},
}

// protectiveMiss is an annotation that robotlb does not obey, and that was probably meant to be a protective one.
type protectiveMiss struct {
	origin Origin
	meant  Name
	// suffix is what follows the name, and may be a port.
	suffix string
}

// NearMissKeys lists, sorted, the keys that are near misses of a protective annotation, whatever the Service's ports.
func NearMissKeys(annotations map[string]string) []string {
	var keys []string
	for _, miss := range protectiveMisses(annotations) {
		keys = append(keys, miss.origin.Key)
	}
	return keys
}

func protectiveMisses(annotations map[string]string) []protectiveMiss {
	var misses []protectiveMiss
	for key, text := range annotations {
		if miss, missed := missedProtection(key, text); missed {
			misses = append(misses, miss)
		}
	}
	slices.SortFunc(misses, func(a, b protectiveMiss) int { return cmp.Compare(a.origin.Key, b.origin.Key) })
	return misses
}

func missedProtection(written, text string) (protectiveMiss, bool) {
	key := strings.ToLower(written)
	prefix, name, prefixed := strings.Cut(key, "/")
	if !prefixed {
		name = strings.TrimPrefix(key, product+".")
	} else if !isMeantForHetzner(prefix) || written == HCCMPrefix+hccmProtocol {
		return protectiveMiss{}, false
	}
	first, suffix, _ := strings.Cut(name, ".")
	if known, is := byName[Name(first)]; is && prefix == product && (suffix == "" || known.PerPort()) {
		return protectiveMiss{}, false
	}
	for letters, suffix := range readings(name) {
		for _, protective := range protectiveNames {
			names := protective.names
			// Without a prefix, a common word may be another tool's.
			if !prefixed {
				names = names[:1]
			}
			if slices.ContainsFunc(names, func(miss nearMiss) bool { return miss.matches(letters, text) }) {
				return protectiveMiss{Origin{Level: Service, Key: written, Text: text}, protective.meant, suffix}, true
			}
		}
	}
	return protectiveMiss{}, false
}

// readings yields a name's main letters with each possible port suffix. A dot may stand for a hyphen,
// and after "protocol" a hyphen or an underscore for the dot.
func readings(name string) iter.Seq2[string, string] {
	return func(yield func(letters, suffix string) bool) {
		for i := range len(name) + 1 {
			if endsName := i == len(name) || name[i] == '.' || strings.HasSuffix(name[:i], "protocol"); endsName && !yield(mainLetters(name[:i]), name[min(i+1, len(name)):]) {
				return
			}
		}
	}
}

// rejectNearMiss breaks the setting that was meant. If the port that was to stay closed cannot be told, it may be any.
func (p *parser) rejectNearMiss(miss protectiveMiss, ports []ServicePort) {
	if miss.meant != Protocol {
		p.invalid = append(p.invalid, fmt.Sprintf("Annotation %s is unknown, but so close to %s that deleting the Service retains the balancer", notice.Quote(miss.origin.Key), miss.meant.Key()))
		return
	}
	p.invalid = append(p.invalid, fmt.Sprintf("Annotation %s seems meant to keep a port closed, which takes %s.<port> with the number or name of a TCP port of the Service (%s)",
		notice.Quote(miss.origin.Key), Protocol.Key(), describe(ports)))
	if i := portIndex(ports, miss.suffix); i >= 0 {
		ports = ports[i : i+1]
	}
	for _, port := range ports {
		if values := p.parsed.Ports[port.Number]; values.Protocol != "" {
			values.markBroken(Protocol, Port)
			p.parsed.Ports[port.Number] = values
		}
	}
}
