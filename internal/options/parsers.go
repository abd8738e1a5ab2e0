package options

import (
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap/zapcore"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"

	"robotlb/internal/annotation"
)

func anyText(text string) (string, error) { return text, nil }

func seconds(lowest, highest int) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) { return annotation.ParseSeconds(text, lowest, highest) }
}

// percentage rejects 100, because a budget that is in use is never full.
func percentage(text string) (int, error) {
	return annotation.ParseNumber(strings.TrimSpace(strings.TrimSuffix(text, "%")), 0, 90)
}

func dnsLabel(text string) (string, error) {
	if text = strings.ToLower(text); len(content.IsDNS1123Label(text)) > 0 {
		return "", errors.New("expected 1 to 63 letters, digits and inner hyphens")
	}
	return text, nil
}

func dnsName(text string) (string, error) {
	if len(content.IsDNS1123Subdomain(text)) > 0 {
		return "", errors.New("expected a Kubernetes name: lower-case letters, digits, and inner hyphens or dots")
	}
	return text, nil
}

func className(text string) (string, error) {
	if len(content.IsLabelKey(text)) > 0 {
		return "", errors.New("expected a class such as robotlb or example.com/robotlb")
	}
	return text, nil
}

// labelSelector uses Kubernetes' parser: Hetzner's syntax is the same, but for empty values.
func labelSelector(text string) (string, error) {
	selector, err := labels.Parse(text)
	if err != nil || selector.Empty() || strings.ContainsAny(text, "<>") || hasEmptyValue(selector) {
		return "", errors.New("expected a Hetzner label selector such as pool=ingress")
	}
	return selector.String(), nil
}

func hasEmptyValue(selector labels.Selector) bool {
	terms, _ := selector.Requirements()
	return slices.ContainsFunc(terms, func(term labels.Requirement) bool { return term.Values().Has("") })
}

func endpoint(text string) (string, error) {
	parsed, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(text, "?#") ||
		parsed.Scheme != "https" && parsed.Scheme != "http" {
		return "", errors.New("expected an address such as https://api.hetzner.cloud/v1")
	}
	if parsed.Path == "" {
		parsed.Path = "/v1"
	}
	return parsed.String(), nil
}

func bindAddress(text string) (string, error) {
	if text == "0" {
		return text, nil
	}
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", errors.New("expected an address such as :8080 or 127.0.0.1:8080, or 0 for off")
	}
	return text, nil
}

func logLevel(text string) (zapcore.Level, error) {
	switch strings.ToLower(text) {
	case "off", "0":
		return zapcore.InvalidLevel, nil
	case "error", "1":
		return zapcore.ErrorLevel, nil
	case "warn", "warning", "2":
		return zapcore.WarnLevel, nil
	case "info", "3":
		return zapcore.InfoLevel, nil
	case "debug", "4":
		return zapcore.DebugLevel, nil
	case "trace", "5":
		// This is logr's verbosity 5, at which controller-runtime logs each reconcile. From 6 on,
		// client-go logs requests.
		return zapcore.Level(-5), nil
	}
	return 0, errors.New("expected off, error, warn, info, debug or trace, or 0 to 5")
}

func isConsole(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "json":
		return false, nil
	case "console", "text":
		return true, nil
	}
	return false, errors.New("expected json or console")
}
