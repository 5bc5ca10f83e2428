package probe

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
)

var readsClock = regexp.MustCompile(`\b(strftime_now|date_string|datetime)\b`)

// PrintsDate reports whether a target's chat template puts the date in its prompts. Most servers do not show their
// template, but a model knows the date only from there.
func PrintsDate(ctx context.Context, target *endpoint.Endpoint) bool {
	if target.Template != "" {
		return readsClock.MatchString(target.Template)
	}
	reply := target.Ask(ctx, endpoint.Question("What is today's date?", endpoint.RoomToReason, "")).Read()
	return namesToday(reply.Reasoning+"\n"+reply.Content, time.Now())
}

// namesToday allows for any time zone.
func namesToday(text string, now time.Time) bool {
	for days := -1; days <= 1; days++ {
		year, month, day := now.UTC().AddDate(0, 0, days).Date()
		inWords := fmt.Sprintf(`%[1]s[a-z.]* 0?%[2]d[a-z]{0,2},? %[3]d|\b0?%[2]d[a-z]{0,2} (of )?%[1]s[a-z.]*,? %[3]d`, month.String()[:3], day, year)
		if regexp.MustCompile(fmt.Sprintf(`(?i)%s|%d-%02d-%02d`, inWords, year, month, day)).MatchString(text) {
			return true
		}
	}
	return false
}
