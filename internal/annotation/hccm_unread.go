package annotation

import (
	"slices"
	"strings"

	"robotlb/internal/notice"
)

// HCCMKeys lists the keys of hcloud-cloud-controller-manager among the annotations, sorted.
func HCCMKeys(annotations map[string]string) []string {
	var keys []string
	for key := range annotations {
		if strings.HasPrefix(key, HCCMPrefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// unreadHCCMWarnings names those of HCCM's annotations that have no effect: all, or the unknown ones if they are read.
func unreadHCCMWarnings(annotations map[string]string, read bool) []notice.Notice {
	var warnings []notice.Notice
	var unmapped []string
	for _, key := range HCCMKeys(annotations) {
		i := slices.IndexFunc(Equivalents, func(e Equivalent) bool { return HCCMPrefix+e.Theirs == key })
		if _, missed := missedProtection(key, annotations[key]); i < 0 && !missed {
			unmapped = append(unmapped, notice.Quote(key))
		}
		if i < 0 || read {
			continue
		}
		advice := "Remove it."
		if ours := Equivalents[i].Ours; ours != "" {
			advice = "Use " + ours.Key() + " instead."
		}
		warnings = append(warnings, notice.New(notice.ForeignAnnotation,
			"robotlb does not read %s. %s", key, strings.TrimSpace(advice+" "+Equivalents[i].Note)))
	}
	if len(unmapped) > 0 {
		first := strings.TrimPrefix(strings.Trim(unmapped[0], `"`), HCCMPrefix)
		warnings = append(warnings, notice.New(notice.ForeignAnnotation,
			"robotlb does not read %s. The closest robotlb annotation is %s.", notice.List(unmapped), nearestName(first).Key()))
	}
	return warnings
}
