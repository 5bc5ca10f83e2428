package chat

import (
	"errors"
	"regexp"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat/pyjinja"
)

var readsClock = regexp.MustCompile(`\b(strftime_now|date_string|datetime)\b`)

// Dated reports whether the template may put the date in a prompt.
func (t *Template) Dated() bool { return t.dated }

// readClock returns the time that a template sees, and the variables in which llama.cpp also passes the date. A
// request's template_clock stands in for another server's. Without a time in it, the template sees none.
func readClock(body []byte, likeLlamaCpp bool) (now time.Time, dates map[string]pyjinja.Value, err error) {
	now = time.Now()
	if clock := gjson.GetBytes(body, "template_clock"); clock.Type != gjson.Null {
		if clock.IsObject() && !clock.Get("time").Exists() {
			return time.Time{}, nil, nil
		}
		if now, err = time.Parse(time.DateTime, clock.Get("time").Str); err != nil {
			return now, nil, errors.New(`template_clock must be an object with a time such as "2025-01-31 23:59:00", or with none`)
		}
		likeLlamaCpp = clock.Get("variables").Bool()
	}
	if !likeLlamaCpp {
		return now, nil, nil
	}
	return now, map[string]pyjinja.Value{
		"date_string": now.Format("02 Jan 2006"),
		"datetime":    now.Format("Jan 02 2006"),
	}, nil
}
