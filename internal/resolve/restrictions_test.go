package resolve

import (
	"net/netip"
	"strings"
	"testing"
)

func TestWhichRangesCoverANetwork(t *testing.T) {
	for ranges, want := range map[string]bool{
		"10.0.0.0/8":                          true,
		"10.0.0.0/16":                         true,
		"0.0.0.0/1 128.0.0.0/1":               true,
		"10.0.128.0/17 10.0.0.0/17":           true,
		"10.0.3.7/32 192.0.2.0/24 10.0.0.0/9": true,
		"":                                    false,
		"10.0.3.7/32":                         false,
		"10.0.0.0/17":                         false,
		"10.0.128.0/17":                       false,
		"10.0.0.0/17 10.0.192.0/18":           false,
		"10.1.0.0/16":                         false,
	} {
		var prefixes []netip.Prefix
		for text := range strings.FieldsSeq(ranges) {
			prefixes = append(prefixes, netip.MustParsePrefix(text))
		}
		if got := covers(prefixes, netip.MustParsePrefix("10.0.0.0/16")); got != want {
			t.Errorf("%q covers 10.0.0.0/16: %t", ranges, got)
		}
	}
}
