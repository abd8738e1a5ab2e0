package spelling

import "testing"

func TestNearest(t *testing.T) {
	names := []string{"types", "retain", "algorithm", "certificates", "certificateDomains"}
	for word, want := range map[string]string{
		"tpyes": "types", "RETAIN": "retain", "algo": "algorithm", "domains": "certificateDomains", "cert": "certificates", "": "types",
	} {
		if got := names[Nearest(word, names)]; got != want {
			t.Errorf("%q: got %s, want %s", word, got, want)
		}
	}
}

func TestWithin(t *testing.T) {
	for word, want := range map[string]bool{"public": true, "publc": true, "publics": true, "pubilc": false, "publ": false} {
		if got := Within(word, "public", 1); got != want {
			t.Errorf("%q: got %t, want %t", word, got, want)
		}
	}
}
