// Package assertions holds a reply to what its step expects, and finds the values that later steps take from it.
package assertions

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Finding is what became of one assertion.
type Finding struct {
	Holds          bool
	Expected, Came string
}

// Check returns a finding for each of a sample's assertions: that of the first choice which breaks it, if any does.
// Its error is for assertions that no loader wrote.
func Check(s *history.Sample) (findings []Finding, _ error) {
	for i, choice := range replies.Choices(s) {
		r := &reply{Sample: s, choice: choice}
		found := r.all(gjson.ParseBytes(s.Expect))
		if r.err != nil {
			return nil, r.err
		}
		if i == 0 {
			findings = found
		}
		for j, f := range found {
			if findings[j].Holds && !f.Holds {
				findings[j] = Finding{false, f.Expected, fmt.Sprintf("%s, in choice %d", f.Came, i)}
			}
		}
	}
	return findings, nil
}

// reply is one choice of a sample.
type reply struct {
	*history.Sample
	choice wire.Reply
	err    error
}

// text is the content as a client gets it, or else the body, where that is all there is.
func (r *reply) text() (name, text string) {
	if r.Route != nil || r.Reply.Error != nil {
		return "a body", string(r.Response.Body)
	}
	return "content", r.choice.Content
}

func (r *reply) all(assertions gjson.Result) (findings []Finding) {
	for _, assertion := range assertions.Array() {
		for key, value := range assertion.ForEach {
			if key.Str != "json" && key.Str != "body" && key.Str != "arguments" {
				findings = append(findings, r.one(key.Str, value))
				continue
			}
			for path, tests := range value.ForEach {
				findings = append(findings, r.atPath(key.Str, path.Str, tests))
			}
		}
	}
	return findings
}

func (r *reply) one(key string, value gjson.Result) Finding {
	name, text := r.text()
	switch quoted := words.Quote(value.Str); key {
	case "contains":
		return Finding{strings.Contains(text, value.Str), name + " that contains " + quoted, words.Quote(text)}
	case "not_contains":
		at := strings.Index(text, value.Str)
		return Finding{at < 0, name + " without " + quoted, around(text, at)}
	case "equals":
		return Finding{strings.TrimSpace(text) == strings.TrimSpace(value.Str), name + " that is " + quoted, words.Quote(text)}
	case "matches":
		return Finding{r.pattern(value.Str).MatchString(text), name + " that matches /" + shorten(value.Str) + "/", words.Quote(text)}
	case "status":
		class := strings.TrimRight(value.String(), "x")
		return Finding{strings.HasPrefix(strconv.Itoa(r.Response.Status), class), "HTTP " + value.String(), Status(r.Sample)}
	case "error":
		// A stream has sent its status before it can know of an error.
		erred := r.Reply.Error != nil && (r.Response.Status >= http.StatusBadRequest || r.Reply.Streamed)
		return Finding{erred == value.Bool(), map[bool]string{true: "an error", false: "no error"}[value.Bool()], Status(r.Sample)}
	case "finish_reason":
		return Finding{r.choice.FinishReason == value.Str, "the finish reason " + quoted, words.Quote(r.choice.FinishReason)}
	case "call":
		made := slices.ContainsFunc(r.choice.ToolCalls, func(call wire.ToolCall) bool { return FitsCall(value, call) })
		return Finding{made == (value.Type != gjson.False), describeCall(value), r.calls()}
	case "only_calls":
		return r.onlyCalls(value.Array())
	case "any_of":
		var alternatives []Finding
		aboutError := r.Reply.Error != nil && scenarios.SpeaksOfErrors([]byte(value.Get("@flatten").Raw))
		for _, group := range value.Array() {
			alternative := joined(r.all(group), false)
			// Beside one that says which error will do, the others are about a reply.
			if aboutError && !scenarios.SpeaksOfErrors([]byte(group.Raw)) {
				alternative.Holds, alternative.Came = false, Status(r.Sample)
			}
			alternatives = append(alternatives, alternative)
		}
		return joined(alternatives, true)
	case "not":
		negated := joined(r.all(value), false)
		return Finding{!negated.Holds, "anything but " + negated.Expected, negated.Came}
	}
	r.err = fmt.Errorf("this inferdiff has no assertion named %q", key)
	return Finding{}
}

// joined holds if all the findings do, or if any does and one is enough.
func joined(findings []Finding, oneIsEnough bool) Finding {
	var expected, came []string
	decided := slices.ContainsFunc(findings, func(f Finding) bool { return f.Holds == oneIsEnough })
	for _, f := range findings {
		if expected = append(expected, f.Expected); !slices.Contains(came, f.Came) {
			came = append(came, f.Came)
		}
	}
	conjunction := map[bool]string{true: ", or ", false: " and "}[oneIsEnough]
	return Finding{decided == oneIsEnough, strings.Join(expected, conjunction), strings.Join(came, "; ")}
}

func (r *reply) pattern(source string) *regexp.Regexp {
	compiled, err := regexp.Compile(source)
	if err != nil {
		r.err = err
		return regexp.MustCompile("")
	}
	return compiled
}

func shorten(text string) string { return printable.Shorten(text, words.ExcerptLength) }

// around quotes a text from shortly before an offset, which a shortened text might not show.
func around(text string, at int) string {
	const before = 40
	if at <= before || len(text) <= words.ExcerptLength {
		return words.Quote(text)
	}
	excerpt := text[at-before : min(len(text), at-before+words.ExcerptLength/2)]
	return words.Quote("…" + strings.ToValidUTF8(excerpt, "") + "…")
}

// Status words a sample's status, with the server's error if there is one.
func Status(s *history.Sample) string {
	if s.Reply.Error != nil {
		return fmt.Sprintf("HTTP %d: %s", s.Response.Status, words.Quote(s.Reply.Error.Message))
	}
	return fmt.Sprintf("HTTP %d", s.Response.Status)
}
