package options

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"robotlb/internal/notice"
	"robotlb/internal/spelling"
)

// maxSlips is how far a near miss may be from its setting.
const maxSlips = 2

// serviceLink matches the variables that Kubernetes gives a Pod for each Service in its namespace, such as
// ROBOTLB_SERVICE_HOST and ROBOTLB_METRICS_PORT_8080_TCP_ADDR.
var serviceLink = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)$`)

// checkNames fails on a near miss of a setting. Going on would put the setting's default in place of what the user
// meant, which can detach every balancer from its network. Other unknown ROBOTLB_ variables get a warning.
func checkNames(variables map[string]string) (warnings []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value := strings.TrimSpace(variables[name])
		if value == "" || isServiceLink(name, value) || slices.ContainsFunc(Table, func(s Setting) bool { return s.Variable == name }) {
			continue
		}
		if meant, found := nearestSetting(name); found {
			return nil, fmt.Errorf("%s is not a setting; did you mean %s? Rename or remove it", notice.Quote(name), meant)
		}
		if strings.HasPrefix(name, Prefix) {
			warnings = append(warnings, fmt.Sprintf("%s is not a setting and has no effect; robotlb --help lists the settings", notice.Quote(name)))
		}
	}
	return warnings, nil
}

// isServiceLink tells Kubernetes' NAME_PORT from a user's by its value, which is a URL.
func isServiceLink(name, value string) bool {
	return serviceLink.MatchString(name) || strings.HasSuffix(name, "_PORT") && strings.Contains(value, "://")
}

// nearestSetting returns the variable that a name is a near miss of.
func nearestSetting(name string) (variable string, found bool) {
	rest, ours := cutPrefix(strings.ToUpper(strings.TrimSpace(name)))
	if !ours {
		return "", false
	}
	fewest := maxSlips + 1
	for _, setting := range Table {
		for _, written := range []string{strings.TrimPrefix(setting.Variable, Prefix), setting.Flag, string(setting.Annotation)} {
			if n := slips(rest, strings.ToUpper(written)); n < fewest && written != "" {
				variable, fewest = setting.Variable, n
			}
		}
	}
	return variable, variable != ""
}

// cutPrefix allows one slip in the prefix. Two would claim ROBOT_, which belongs to the tools for Hetzner's Robot.
func cutPrefix(name string) (rest string, ours bool) {
	const product = "ROBOTLB"
	for end := len(product) - 1; end <= len(product)+1 && end < len(name); end++ {
		if start := name[:end]; isSeparator(rune(name[end])) && (spelling.Within(start, product, 1) || isSwap(start, product)) {
			return name[end+1:], true
		}
	}
	return strings.CutPrefix(name, product)
}

// slips counts the typing mistakes between two names. The words that only some settings have are easy to add or
// to forget, so they are not counted.
func slips(name, setting string) int {
	nameWords, settingWords := mainWords(name), mainWords(setting)
	a, b := strings.Join(nameWords, ""), strings.Join(settingWords, "")
	distance := spelling.Distance(a, b)
	// Two slips turn a short word into any other.
	const shortWord = 6
	switch {
	case isSwap(a, b):
		distance = 1
	// A name that begins with DEFAULT is meant as a setting, so it may be further off.
	case slices.EqualFunc(nameWords, settingWords, sameStem), strings.HasPrefix(name, "DEFAULT") && differByLastWord(nameWords, settingWords):
		distance = min(distance, maxSlips)
	case len(b) <= shortWord:
		distance *= 2
	}
	return min(distance, spelling.Distance(name, setting))
}

func mainWords(name string) []string {
	return slices.DeleteFunc(strings.FieldsFunc(name, isSeparator), func(word string) bool {
		return slices.Contains([]string{"DEFAULT", "LB", "ENABLED", "SECS", "SECONDS"}, word)
	})
}

// differByLastWord holds for NETWORK and NETWORK_NAME.
func differByLastWord(a, b []string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return len(a) > 0 && slices.Equal(a, b[:len(b)-1])
}

// sameStem holds for ELECT and ELECTION, or NET and NETWORK.
func sameStem(a, b string) bool {
	const shortest = 3
	return a == b || min(len(a), len(b)) >= shortest && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a))
}

func isSeparator(r rune) bool { return r == '_' || r == '-' || r == '.' }

// isSwap reports whether two neighbouring letters are all that differs.
func isSwap(a, b string) bool {
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
