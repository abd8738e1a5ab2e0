package options

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"

	"github.com/joho/godotenv"

	"robotlb/internal/hetzner"
)

// DotEnv holds the lines of a .env file. Whoever wrote the working directory wrote them, so they never enter the
// process's environment, where KUBECONFIG could name a program to run. Only settings are looked up in them.
type DotEnv map[string]string

// ReadDotEnv reads the .env file in the working directory, if there is one.
func ReadDotEnv() (DotEnv, error) {
	lines, err := godotenv.Read()
	if _, unreadable := errors.AsType[*fs.PathError](err); err == nil || unreadable {
		return lines, nil
	}
	// The parser's own message quotes the file, which may hold the token.
	return nil, errors.New("the .env file in the working directory cannot be parsed: expected lines of NAME=value")
}

// connectionVariable matches what libraries read from the environment to decide where to connect.
var connectionVariable = regexp.MustCompile(`^(KUBECONFIG|(?i:(HTTPS?|NO)_PROXY)|SSL_CERT_(FILE|DIR))$`)

// warnings names the lines that the user probably expects to have an effect.
func (d DotEnv) warnings() []string {
	var warnings []string
	for _, name := range slices.Sorted(maps.Keys(d)) {
		if connectionVariable.MatchString(name) {
			warnings = append(warnings, fmt.Sprintf("%s in the .env file has no effect: only %s variables are read from it; export it instead", name, Prefix))
		}
	}
	return warnings
}

// The settings that decide which token is sent where.
const (
	tokenVariable     = Prefix + "HCLOUD_TOKEN"
	tokenFileVariable = Prefix + "HCLOUD_TOKEN_FILE"
	endpointVariable  = Prefix + "HCLOUD_ENDPOINT"
)

// checkTokenDestination keeps a .env file from redirecting a token that it did not supply.
func (o Options) checkTokenDestination() error {
	source := tokenVariable
	if o.tokenFile != "" {
		source = tokenFileVariable
	}
	var cause string
	switch {
	case !o.fromDotEnv[endpointVariable] || o.Endpoint == hetzner.DefaultEndpoint:
		return nil
	case !o.fromDotEnv[source]:
		cause = "does not"
	case o.tokenFile != "" && !inWorkingDirectory(o.tokenFile):
		// Otherwise the file could have any of the user's files sent as the token.
		cause = "is not the relative path of a file in that directory"
	default:
		return nil
	}
	return fmt.Errorf("%s comes from the .env file in the working directory, but %s %s, so the token is not sent there: "+
		"remove that line or, if you trust the endpoint, export it or pass --hcloud-endpoint", endpointVariable, source, cause)
}

// inWorkingDirectory is false too for a link that leads out of the directory.
func inWorkingDirectory(path string) bool {
	file, err := os.OpenInRoot(".", path)
	if err == nil {
		_ = file.Close()
	}
	return err == nil
}
