package annotation_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"robotlb/internal/annotation"
	"robotlb/internal/notice"
)

// FuzzParse tries any key and any value, also in place of HCCM. Whether what is accepted suits
// Hetzner and Kubernetes is for FuzzService in package desired.
func FuzzParse(f *testing.F) {
	for _, k := range keys {
		for text := range k.good {
			f.Add("robotlb/"+k.key, text)
		}
		for _, text := range k.bad {
			f.Add("robotlb/"+k.key+".ssh", text)
			f.Add("robotlb/"+k.key, text)
		}
	}
	for _, k := range hccmKeys {
		f.Add(hccmPrefix+k.key, k.text)
		f.Add(hccmPrefix+k.key, k.bad)
	}
	for _, key := range hccmKeysTogether {
		f.Add(hccmPrefix+key, "managed")
	}
	f.Add(hccmPrefix+"\n", "")
	f.Add("ROBOTLB/", "")
	f.Fuzz(func(t *testing.T, key, value string) {
		checkParse(t, map[string]string{key: value}, annotation.BuiltInDefaults)
		checkParse(t, map[string]string{key: value}, func() annotation.Values {
			defaults, err := annotation.HCCMDefaults(annotation.BuiltInDefaults(), nil)
			if err != nil {
				t.Fatal(err)
			}
			return defaults
		})
	})
}

func checkParse(t *testing.T, one map[string]string, newDefaults func() annotation.Values) {
	defaults := newDefaults()
	parsed, err := annotation.Parse(one, defaults, ports)
	messages := parsed.Warnings
	if err != nil {
		messages = append(messages, notice.From(err))
	}
	if len(messages) > 1 {
		t.Errorf("one annotation got several messages: %v", messages)
	}
	for _, n := range messages {
		// An event's note holds 1024 bytes, and the fix comes last.
		if len(n.Message) > 1024 || !utf8.ValidString(n.Message) || strings.ContainsFunc(n.Message, unicode.IsControl) || n.Reason == notice.UnexpectedError {
			t.Errorf("not one short line with a known reason (%d bytes): %+v", len(n.Message), n)
		}
	}
	if fmt.Sprint(defaults) != fmt.Sprint(newDefaults()) {
		t.Error("the defaults, which all Services share, were changed")
	}
	if _, policy, _ := annotation.ForRelease(one, defaults); len(messages) == 0 && policy != parsed.DeletionPolicy {
		t.Errorf("the deletion policy is %s while serving, and %s at the end", parsed.DeletionPolicy, policy)
	}
}
