// Command genchart writes the tables that the chart needs from the code: the annotations as CEL variables for its
// admission policies, and the names of the settings. With -check it writes nothing, and fails if a file is stale.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/annotation"
	"robotlb/internal/options"
)

const (
	dir    = "charts/robotlb/files/"
	header = "# Generated from internal/%s by \"make generate\". Do not edit.\n"
)

func main() {
	check := flag.Bool("check", false, "write nothing, and fail if a file is stale")
	flag.Parse()
	log.SetFlags(0)
	for path, text := range map[string]string{
		dir + "admission/deny.yaml": fmt.Sprintf(header, "annotation") + denyVariables(),
		dir + "admission/warn.yaml": fmt.Sprintf(header, "annotation") + warnVariables(),
		dir + "settings.yaml":       fmt.Sprintf(header, "options") + settingNames(),
	} {
		if !*check {
			if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
				log.Fatal(err)
			}
		} else if saved, _ := os.ReadFile(path); string(saved) != text {
			log.Fatalf("%s is out of date; run make generate", path)
		}
	}
}

func settingNames() string {
	var names strings.Builder
	for _, setting := range options.Table {
		fmt.Fprintln(&names, "-", setting.Variable)
	}
	return names.String()
}

func denyVariables() string {
	privacy := annotation.Privacy()
	wishes, conditions, patterns := map[string]string{}, map[string]string{}, map[string]string{}
	for id, condition := range privacy.Wishes {
		wishes[id], conditions[condition.Text] = strconv.Quote(condition.Text), list(condition.Must, cmp.Or(condition.MustNot, "^$"))
	}
	for name, pattern := range privacy.Patterns {
		patterns[name] = strconv.Quote(pattern)
	}
	var keys []string
	for _, key := range annotation.Table {
		keys = append(keys, key.Name.Key())
	}
	return variable("knownKeys", list(keys...)) + variable("wishes", table(wishes)) + variable("conditions", table(conditions)) +
		variable("fillers", list(privacy.Fillers...)) + variable("negations", list(privacy.Negations...)) + variable("patterns", table(patterns))
}

func warnVariables() string {
	shapes, ranges := map[string]string{}, map[string]string{}
	var perPort []string
	for _, key := range annotation.Table {
		name, shape := key.Name.Key(), key.Shape()
		shapes[name] = list(key.Allowed(), shape.Pattern)
		if shape.Highest > 0 {
			ranges[name] = fmt.Sprintf("[%d, %d]", shape.Lowest, shape.Highest)
		}
		if key.PerPort() {
			perPort = append(perPort, name)
		}
	}
	return variable("shapes", table(shapes)) + variable("ranges", table(ranges)) + variable("perPort", list(perPort...))
}

func variable(name, expression string) string {
	return fmt.Sprintf("- name: %s\n  expression: |-\n    %s\n", name, strings.ReplaceAll(expression, "\n", "\n    "))
}

// list quotes as Go does, which CEL reads alike.
func list(texts ...string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = strconv.Quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func table(expressions map[string]string) string {
	var rows []string
	for _, key := range slices.Sorted(maps.Keys(expressions)) {
		rows = append(rows, fmt.Sprintf("  %q: %s", key, expressions[key]))
	}
	return "{\n" + strings.Join(rows, ",\n") + "\n}"
}
