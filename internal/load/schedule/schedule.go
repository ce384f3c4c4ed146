// Package schedule reads cron expressions.
package schedule

import (
	"fmt"
	"strings"
	"time"

	// CRON_TZ must work on machines and in images that have no zone files.
	_ "time/tzdata"

	"github.com/robfig/cron/v3"
)

const cronFields = 5

// withSundayAsZero rewrites the weekday 7, which cron takes and the library does not.
func withSundayAsZero(weekdays string) string {
	parts := strings.Split(weekdays, ",")
	for i, part := range parts {
		if part == "7" || part == "7-7" {
			parts[i] = "0"
		} else if first, isRange := strings.CutSuffix(part, "-7"); isRange {
			parts[i] = first + "-6,0"
		}
	}
	return strings.Join(parts, ",")
}

// Parse reads five cron fields, or a descriptor such as "@every 1m", with an optional CRON_TZ= before it.
func Parse(expression string) (cron.Schedule, error) {
	fields := strings.Fields(expression)
	invalid := func(reason string) error {
		return fmt.Errorf("%q %s", expression, reason)
	}
	// The library panics on a zone with nothing after it.
	if len(fields) == 1 && strings.Contains(fields[0], "TZ=") {
		return nil, invalid("has a zone and no times")
	}
	if len(fields) >= cronFields {
		fields[len(fields)-1] = withSundayAsZero(fields[len(fields)-1])
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, invalid(fmt.Sprintf("is not valid (%v)", err))
	}
	if parsed.Next(time.Now()).IsZero() {
		return nil, invalid("never comes")
	}
	return parsed, nil
}
