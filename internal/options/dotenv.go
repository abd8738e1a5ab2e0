package options

import (
	"fmt"
	"os"
	"regexp"
)

var dotEnvLine = regexp.MustCompile(`(?m)^\s*(?:export\s+)?((?:ROBOTLB|HCLOUD_LOAD_BALANCERS)_\w+)\s*[=:]`)

// CheckDotEnv fails if a .env file in the working directory, which the Rust robotlb reads, names a setting that
// is not given. Starting with the default in its place could detach every balancer, or make new ones public.
func (f *Flags) CheckDotEnv(environment []string) error {
	text, _ := os.ReadFile(".env") // No program took settings from a file that it could not read.
	given := f.Given(environment)
	for _, match := range dotEnvLine.FindAllStringSubmatch(string(text), -1) {
		if _, isGiven := given[match[1]]; !isGiven {
			return fmt.Errorf(`%s is only in the .env file, which robotlb does not read: export its variables with "set -a; . ./.env; set +a", or remove the file`, match[1])
		}
	}
	return nil
}
