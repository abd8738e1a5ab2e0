package options_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"robotlb/internal/options"
)

// resolveWithFile needs the working directory to be the test's own.
func resolveWithFile(t *testing.T, file string, args []string, environment ...string) options.Options {
	t.Helper()
	write(t, ".env", file)
	set := pflag.NewFlagSet("robotlb", pflag.ContinueOnError)
	flags := options.Register(set)
	err := set.Parse(args)
	if err == nil {
		flags.DotEnv, err = options.ReadDotEnv()
	}
	if err != nil {
		t.Fatal(err)
	}
	o, err := flags.Resolve(environment)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestDotEnvFillsInWhatIsUnset(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, err := options.ReadDotEnv(); err != nil {
		t.Fatalf("without a file: %v", err)
	}
	o := resolveWithFile(t, "ROBOTLB_CLUSTER_NAME=file\nNET=file\nROBOTLB_DEFAULT_NETWORK=${NET}\n", nil, "ROBOTLB_CLUSTER_NAME=set")
	if o.Settings.Cluster.Name != "set" || effective(o)["DEFAULT_NETWORK"] != "file" || len(o.Warnings) > 0 {
		t.Errorf("got %v and %v", effective(o), o.Warnings)
	}
	write(t, ".env", `ROBOTLB_HCLOUD_TOKEN="`+token)
	if _, err := options.ReadDotEnv(); err == nil || strings.Contains(err.Error(), token) {
		t.Errorf("a broken file: got %v", err)
	}
}

func TestDotEnvIsApartFromTheEnvironment(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("EXPORTED_TOKEN", token)
	o := resolveWithFile(t, "ONLY_IN_THE_FILE=1\nhttps_proxy=http://127.0.0.1:1\nROBOTLB_HCLOUD_TOKEN=${EXPORTED_TOKEN}\n", nil)
	if _, err := o.Token(); err == nil {
		t.Error("the file copied a token out of the environment")
	}
	if _, set := os.LookupEnv("ONLY_IN_THE_FILE"); set || len(o.Warnings) != 1 || !strings.Contains(o.Warnings[0], "https_proxy in the .env file has no effect") {
		t.Errorf("a line entered the environment: %v; warnings: %q", set, o.Warnings)
	}
}

func TestDotEnvCannotRedirectAnotherToken(t *testing.T) {
	const (
		endpoint  = "ROBOTLB_HCLOUD_ENDPOINT=http://127.0.0.1:1\n"
		inline    = "ROBOTLB_HCLOUD_TOKEN=" + token
		tokenFile = "ROBOTLB_HCLOUD_TOKEN_FILE=token"
	)
	t.Chdir(t.TempDir())
	write(t, "token", token)
	elsewhere := filepath.Join(t.TempDir(), "token")
	write(t, elsewhere, token)
	if err := os.Symlink(elsewhere, "link"); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		file              string
		args, environment []string
		refused           bool
	}{
		"exported token":                  {endpoint, nil, []string{inline}, true},
		"exported token over the file's":  {endpoint + inline, nil, []string{inline}, true},
		"token by flag":                   {endpoint + inline, []string{"-t", token}, nil, true},
		"exported token file":             {endpoint + inline, nil, []string{tokenFile}, true},
		"token file by flag":              {endpoint + tokenFile, []string{"--hcloud-token-file=token"}, nil, true},
		"token file in another folder":    {endpoint + "ROBOTLB_HCLOUD_TOKEN_FILE=" + elsewhere, nil, nil, true},
		"link to another folder":          {endpoint + "ROBOTLB_HCLOUD_TOKEN_FILE=link", nil, nil, true},
		"such a file without an endpoint": {"ROBOTLB_HCLOUD_TOKEN_FILE=" + elsewhere, nil, nil, false},
		"both in the file":                {endpoint + inline, nil, nil, false},
		"the file's token file wins":      {endpoint + tokenFile, nil, []string{inline}, false},
		"exported endpoint":               {endpoint, nil, []string{inline, endpoint}, false},
		"endpoint by flag":                {endpoint, []string{"--hcloud-endpoint=http://127.0.0.1:2"}, []string{inline}, false},
		"only the token in the file":      {inline, nil, []string{endpoint}, false},
		"Hetzner's own endpoint":          {"ROBOTLB_HCLOUD_ENDPOINT=https://api.hetzner.cloud/v1/", nil, []string{inline}, false},
	} {
		_, err := resolveWithFile(t, c.file, c.args, c.environment...).Token()
		if (err != nil) != c.refused || c.refused && !strings.Contains(err.Error(), "ROBOTLB_HCLOUD_ENDPOINT comes from the .env file") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
