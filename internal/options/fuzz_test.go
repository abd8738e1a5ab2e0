package options_test

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"robotlb/internal/options"
	"robotlb/internal/testing/hetznersim"
)

// FuzzResolve sets one setting of the table to anything. It opens no file and no socket.
func FuzzResolve(f *testing.F) {
	for i, setting := range options.Table {
		f.Add(uint8(i), setting.Default, i%2 == 0)
	}
	for _, s := range settings {
		i := slices.IndexFunc(options.Table, func(setting options.Setting) bool { return setting.Flag == s.flag })
		for _, text := range append(s.bad, s.text) {
			f.Add(uint8(i), text, false)
		}
	}
	f.Fuzz(func(t *testing.T, row uint8, text string, asFlag bool) {
		setting := options.Table[int(row)%len(options.Table)]
		if strings.Contains(text, token[:8]) {
			t.Skip("only the token's own settings hide their value")
		}
		if setting.Variable == "ROBOTLB_HCLOUD_TOKEN" {
			text = text[:len(text)/2] + token + text[len(text)/2:]
		}
		var args []string
		environment := []string{"ROBOTLB_HCLOUD_TOKEN=" + token}
		if asFlag {
			args = []string{"--" + setting.Flag + "=" + text}
		} else {
			environment = append(environment, setting.Variable+"="+text)
		}
		o, err := resolve(t, args, environment...)
		if shown := fmt.Sprintf("%v %+v", err, o); strings.Contains(shown, token[:8]) {
			t.Fatalf("the token shows in %s", shown)
		}
		if err == nil {
			checkUsable(t, o, setting.Variable == "ROBOTLB_HCLOUD_TOKEN_FILE")
		} else if line := err.Error(); !strings.Contains(line, setting.Variable) || len(line) > 1024 || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("not one short line that names %s: %q", setting.Variable, line)
		}
	})
}

// checkUsable passes the accepted values to the code that will consume them.
func checkUsable(t *testing.T, o options.Options, tokenInFile bool) {
	if o.Resync <= 0 || o.Election.TTL <= 0 || o.Election.Interval <= 0 || o.BudgetReserve < 0 || o.BudgetReserve >= 100 || o.Settings.Class == "" {
		t.Errorf("accepted %+v", o)
	}
	for _, address := range []string{o.MetricsAddress, o.ProbeAddress} {
		if _, _, err := net.SplitHostPort(address); err != nil && address != "0" {
			t.Error(err)
		}
	}
	if target, err := url.Parse(o.Endpoint + "/load_balancers"); err != nil || !strings.HasSuffix(target.Path, "/load_balancers") {
		t.Errorf("the endpoint %q takes no path: %v", o.Endpoint, err)
	}
	if !tokenInFile {
		if source, err := o.Token(); err != nil || strings.ContainsFunc(source(), func(r rune) bool { return unicode.IsSpace(r) || r > unicode.MaxASCII || unicode.IsControl(r) }) {
			t.Errorf("the token fits no header: %v", err)
		}
	}

	sim := hetznersim.New(hetznersim.Options{})
	if _, err := sim.AddBalancer(hetznersim.Balancer{Name: "lb", Labels: map[string]string{"cluster": o.Settings.Cluster.Name}}); err != nil {
		t.Error(err)
	}
	if !o.Settings.PrimaryIPsAllowed {
		return
	}
	request, _ := http.NewRequest(http.MethodGet, hetznersim.Endpoint+"/primary_ips?label_selector="+url.QueryEscape(o.PrimaryIPSelector), nil)
	request.Header.Set("Authorization", "Bearer "+hetznersim.DefaultToken)
	response, err := sim.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || o.PrimaryIPSelector == "" {
		t.Errorf("the selector %q picks all Primary IPs, or is refused (status %d)", o.PrimaryIPSelector, response.StatusCode)
	}
}
