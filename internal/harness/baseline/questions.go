package baseline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// mostQuestionBytes bounds a baseline's questions, once their padding is written out.
const mostQuestionBytes = 256 << 20

var errTooManyQuestions = fmt.Errorf("over the limit of %d MiB of questions in a baseline", mostQuestionBytes>>20)

// questionsOf gathers what a case asked. A user's own messages and fields stay out: their file has them, and they may be private.
func questionsOf(c *history.Case, source string) (questions []scenarios.Question) {
	places := map[string]int{}
	for _, s := range c.Samples {
		// A puppet's right reply is known without a baseline.
		if s.Resizes != 0 || s.Invalid || s.Script != nil || !s.Generated && source != scenarios.BuiltIn {
			continue
		}
		q := scenarios.Question{Round: s.Round, Body: bodyOf(s, c.Target, source), Answer: s.Answer, Exact: s.Exact, Secrets: s.Secrets, PaddedTo: s.PaddedTo}
		if s.Calls != nil {
			q.Calls = []scenarios.Call{}
		}
		for _, call := range s.Calls {
			q.Calls = append(q.Calls, scenarios.Call(call))
		}
		if checkBody(q.Body) != nil {
			continue
		}
		text, _ := json.Marshal(q) // The body is valid.
		place, known := places[string(text)]
		if !known {
			place, places[string(text)], questions = len(questions), len(questions), append(questions, q)
		}
		if label := scenarios.StepLabel(s.Step, s.Variant); !slices.Contains(questions[place].Steps, label) {
			questions[place].Steps = append(questions[place].Steps, label)
		}
	}
	return questions
}

func bodyOf(s *history.Sample, target history.Target, source string) []byte {
	if source != scenarios.BuiltIn {
		return []byte(gjson.GetBytes(s.Request, "{messages,tools}").Raw)
	}
	// The run gave a model that reasons this much more than the step's cap, as a later run will. No built-in cap is above it.
	const roomToReason = 1024
	body := history.Essentials(s.Request)
	for _, key := range []string{"max_tokens", "max_completion_tokens"} {
		if limit := gjson.GetBytes(body, key).Int(); target.Reasons && s.Checkable() && limit > roomToReason {
			body, _ = sjson.SetBytes(body, key, limit-roomToReason) // The path is valid.
		}
	}
	return body
}

// checkBody refuses whatever could make a server fetch an address, since a baseline may come from anyone.
func checkBody(body []byte) error {
	if !json.Valid(body) || !gjson.GetBytes(body, "messages.0").IsObject() {
		return errors.New("a question needs a body with messages")
	}
	for key, list := range gjson.ParseBytes(body).ForEach {
		switch {
		case key.Str == "messages" && anyItem(list, isNotText):
			return errors.New("a question's messages may hold only text and tool calls")
		case key.Str == "tools" && anyItem(list, func(tool gjson.Result) bool { return hasOtherKey(tool, "type", "function") }):
			return errors.New("a question's tools must be functions")
		}
	}
	tokens := json.NewDecoder(bytes.NewReader(body))
	tokens.UseNumber()
	for previous := ""; ; {
		token, err := tokens.Token()
		if err != nil {
			return nil // It is valid, so this is its end.
		}
		text, _ := token.(string)
		if slices.Contains([]string{"$ref", "$dynamicRef", "$recursiveRef"}, previous) && !strings.HasPrefix(text, "#") {
			return fmt.Errorf("a question's schema refers to %.80q, which is outside it", text)
		}
		previous = text
	}
}

func isNotText(message gjson.Result) bool {
	for key, content := range message.ForEach {
		isNotTextPart := func(part gjson.Result) bool { return hasOtherKey(part, "type", "text") }
		if key.Str == "content" && content.Type == gjson.JSON && anyItem(content, isNotTextPart) {
			return true
		}
	}
	return hasOtherKey(message, "role", "content", "tool_calls", "tool_call_id", "reasoning_content")
}

func anyItem(list gjson.Result, matches func(gjson.Result) bool) bool {
	for _, item := range list.ForEach {
		if matches(item) {
			return true
		}
	}
	return false
}

func hasOtherKey(object gjson.Result, keys ...string) bool {
	for key := range object.ForEach {
		if !slices.Contains(keys, key.Str) {
			return true
		}
	}
	return false
}

// AskAgain returns the cases with the baseline's questions in place of today's, so that like is compared with like
// however the tasks have changed. A case that the user has edited stays as it is.
func (b *Baseline) AskAgain(cases []scenarios.Case) []scenarios.Case {
	cases, places := slices.Clone(cases), b.places()
	for i, c := range cases {
		if place, found := places[c.Name]; found && b.Cases[place].hasSourceOf(c) {
			cases[i] = c.AskingAgain(b.Cases[place].Questions)
		}
	}
	return cases
}

// LeaveOutOwnParts keeps out of a file what the user laid over a task, which the history does not tell from the task's own.
func (b *Baseline) LeaveOutOwnParts(cases []scenarios.Case) {
	places := b.places()
	for _, c := range cases {
		if place, found := places[c.Name]; found {
			c.LeaveOutOwnParts(b.Cases[place].Questions)
		}
	}
}

func (then Case) hasSourceOf(c scenarios.Case) bool {
	return then.Source != "" && then.Source == c.Source()
}

// sourcesOf has each case's source. A run from before plans had one shows by its flags which cases were built in.
func sourcesOf(run *history.Run) map[string]string {
	var builtIn []scenarios.Scenario
	hasOwn := slices.Contains(run.Flags, "--scenarios")
	if i := slices.Index(run.Flags, "--suite"); hasOwn && i >= 0 && i+1 < len(run.Flags) {
		builtIn, _ = scenarios.Load(run.Flags[i+1], nil, oracles.Checks()) // A suite that is gone has no case to ask again.
	}
	sources := map[string]string{}
	for _, plan := range run.Plan {
		if !hasOwn || slices.ContainsFunc(builtIn, func(s scenarios.Scenario) bool { return s.Name == plan.Scenario }) {
			sources[plan.Name] = scenarios.BuiltIn
		}
		sources[plan.Name] = cmp.Or(plan.Source, sources[plan.Name])
	}
	return sources
}
