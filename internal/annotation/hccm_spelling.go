package annotation

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// translation is as strict as HCCM. A value that HCCM rejects has never been applied, so accepting
// it would change a balancer at the moment that robotlb takes it over.
type translation func(text string) (string, error)

func asWritten(text string) (string, error) { return text, nil }

func oneOf(words ...string) translation {
	return func(text string) (string, error) {
		if !slices.Contains(words, strings.ToLower(text)) {
			return "", fmt.Errorf("expected %s", strings.Join(words, " or "))
		}
		return text, nil
	}
}

func strictBool(text string) (string, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return "", errors.New("expected true or false")
	}
	return strconv.FormatBool(on), nil
}

func negated(text string) (string, error) {
	on, err := strictBool(text)
	return strconv.FormatBool(on == "false"), err
}

func wholeNumber(text string) (string, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return "", errors.New("expected a whole number")
	}
	return strconv.Itoa(n), nil
}

// duration drops fractions of a second, as HCCM does.
func duration(text string) (string, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		return "", errors.New("expected a time with a unit, such as 30s")
	}
	return strconv.FormatInt(int64(d/time.Second), 10), nil
}
