package options

import (
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"robotlb/internal/annotation"
)

// PolicyFileVariable names the policy file.
const PolicyFileVariable = Prefix + "POLICY_FILE"

// notInherited matches the settings that decide which token is sent where or which file is read, and those
// that concern only the operator's process.
var notInherited = regexp.MustCompile(`^` + Prefix + `(HCLOUD_|LEADER_|LOG_|RESYNC_|BUDGET_|TRAFFIC_)|_(FILE|BIND_ADDRESS)$`)

// Inheritable reports whether a command may take a variable from the operator's Deployment.
func Inheritable(name string) bool {
	return IsHCCMVariable(name) ||
		!notInherited.MatchString(name) && slices.ContainsFunc(Table, func(s Setting) bool { return s.Variable == name })
}

// IsHCCMVariable reports whether a variable is one of those that have an effect only with ROBOTLB_REPLACE_HCCM.
func IsHCCMVariable(name string) bool {
	return name == annotation.HCCMNetworkVariable || strings.HasPrefix(name, annotation.HCCMVariablePrefix) && annotation.IsHCCMVariable(name)
}

// ResolveOver is Resolve with the operator's variables beneath all others. It passes over those that are not Inheritable.
func (f *Flags) ResolveOver(operator map[string]string, environment []string) (Options, error) {
	variables := map[string]string{}
	for name, value := range operator {
		if Inheritable(name) {
			variables[name] = value
		}
	}
	maps.Copy(variables, f.Given(environment))
	return f.resolve(variables)
}

// RunCommand is the command that runs the operator.
const RunCommand = "run"

// Arguments is what the arguments of another robotlb process say.
type Arguments struct {
	// Variables holds each flag's value under the name of its variable.
	Variables map[string]string
	// OtherCommand says that they run a command such as plan, and not the operator.
	OtherCommand bool
	// Unknown says that there is a flag that this version cannot read. It is not named, since it may hold the token.
	Unknown bool
}

// ParseArguments reads arguments that lack the program's name.
func ParseArguments(arguments []string) Arguments {
	parse := func(lenient bool) (*Flags, error) {
		set := pflag.NewFlagSet("robotlb", pflag.ContinueOnError)
		set.SetOutput(io.Discard)
		set.ParseErrorsAllowlist.UnknownFlags = lenient
		return Register(set), set.Parse(arguments)
	}
	flags, err := parse(false)
	if err != nil {
		flags, _ = parse(true)
	}
	other := flags.set.NArg() > 0 && flags.set.Arg(0) != RunCommand
	return Arguments{Variables: flags.Given(nil), OtherCommand: other, Unknown: err != nil}
}

// CheckName returns what is wrong with the name of a variable, or "" if it is a setting or none of robotlb's business.
func CheckName(name, value string) string {
	warnings, err := checkNames(map[string]string{name: value})
	switch {
	case err != nil:
		return err.Error()
	case len(warnings) > 0:
		return warnings[0]
	}
	return ""
}
