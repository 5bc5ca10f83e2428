// Package matchers applies inferdiff's oracles to go-openai's replies, in Gomega.
//
// The actual value is an openai.ChatCompletionResponse, an *openai.ChatCompletionStream, which is read to its end, the
// chunks of one as a []openai.ChatCompletionStreamResponse, or the replies to repeats of the request as a
// []openai.ChatCompletionResponse or a []any.
//
// A check that settles nothing is an error under both To and NotTo. There is no reference here, so a check that
// needs one to tell a weak model from a fault settles nothing.
package matchers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/onsi/gomega/types"
	openai "github.com/sashabaranov/go-openai"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
	"github.com/inferdiff/inferdiff/oracles"
)

// BeSoundReplyTo holds a reply to the rules for every reply, and to no-degeneration.
func BeSoundReplyTo(request openai.ChatCompletionRequest) types.GomegaMatcher {
	return PassChecks(request, oracles.WellFormed, "no-degeneration")
}

// PassChecks holds a reply to the rules for every reply, and to the checks with these names, as "inferdiff list oracles" shows them.
func PassChecks(request openai.ChatCompletionRequest, checks ...string) types.GomegaMatcher {
	if len(checks) == 0 {
		checks = []string{oracles.WellFormed}
	}
	return &matcher{request: request, checks: checks}
}

// Answer is BeSoundReplyTo, and also wants the text in the reply, whatever its case and spacing.
func Answer(request openai.ChatCompletionRequest, text string) types.GomegaMatcher {
	return &matcher{request: request, checks: []string{"no-degeneration"}, right: history.Exchange{Answer: text}, wantsAnswer: true}
}

// MakeCalls is BeSoundReplyTo, and also wants exactly these tool calls, in any order and however their JSON is spelled.
func MakeCalls(request openai.ChatCompletionRequest, calls ...openai.FunctionCall) types.GomegaMatcher {
	m := &matcher{request: request, checks: []string{"no-degeneration"}, right: history.Exchange{Calls: []history.Call{}}}
	for _, call := range calls {
		m.right.Calls = append(m.right.Calls, history.Call{Name: call.Name, Arguments: call.Arguments})
	}
	return m
}

type matcher struct {
	request openai.ChatCompletionRequest
	checks  []string
	// right has what is known of a right reply.
	right       history.Exchange
	wantsAnswer bool
	// report says why the last match came out as it did.
	report string
}

func (m *matcher) Match(actual any) (bool, error) {
	c, err := m.history(actual)
	if err != nil {
		return false, err
	}
	results, _ := oracles.Judge(c, nil)
	m.report = ""
	for _, result := range results {
		m.report += describe(result)
	}
	missed := false
	for _, outcome := range oracles.Outcomes(c) {
		if outcome.Checkable() && !outcome.Right {
			calls, _ := json.Marshal(outcome.Reply.ToolCalls) // They are strings.
			missed, m.report = true, m.report+printable.Line(fmt.Sprintf("fail: wanted %s, and got %q with the calls %s", m.wanted(), outcome.Reply.Content, calls))+"\n"
		}
	}
	switch {
	case missed || oracles.Overall(results) == oracles.Fail:
		return false, nil
	case slices.ContainsFunc(results, func(r oracles.Result) bool { return r.Verdict != oracles.Pass }):
		return false, fmt.Errorf("the checks settle nothing:\n%s", m.report)
	}
	return true, nil
}

func (m *matcher) wanted() string {
	if m.wantsAnswer {
		return fmt.Sprintf("the answer %q", m.right.Answer)
	}
	return fmt.Sprintf("the calls %v", m.right.Calls)
}

func (m *matcher) history(actual any) (*history.Case, error) {
	if m.wantsAnswer && strings.TrimSpace(m.right.Answer) == "" {
		return nil, fmt.Errorf("every reply holds the answer %q", m.right.Answer)
	}
	c := &history.Case{Plan: history.Plan{Siblings: 1}, Target: history.Target{Streaming: true}}
	for _, name := range m.checks {
		if known := oracles.Checks(); known[name] == nil {
			return nil, fmt.Errorf("unknown check %q%s", name, strictyaml.Suggest(name, slices.Sorted(maps.Keys(known))))
		}
		c.Plan.Checks = append(c.Plan.Checks, history.Check{Name: name})
	}
	responses, err := responsesOf(actual)
	for i, response := range responses {
		exchange := m.right
		body, unwritten := bodyOf(m.request, response.ContentType == eventStream)
		exchange.Number, exchange.Step, exchange.Request, exchange.Response = i+1, "request", body, response
		err = cmp.Or(err, unwritten, c.Add(history.Event{Exchange: &exchange}))
	}
	for _, s := range c.Samples {
		c.Target.Usage, c.Target.Logprobs = c.Target.Usage || s.Reply.Usage != nil, c.Target.Logprobs || s.Reply.Logprobs != nil
	}
	return c, err
}

func describe(result oracles.Result) string {
	text := printable.Line(fmt.Sprintf("%s %s: %s", result.Verdict, result.Oracle, result.Summary)) + "\n"
	for _, evidence := range result.Evidence[:min(1, len(result.Evidence))] {
		for _, fact := range evidence.Facts {
			text += printable.Line(fmt.Sprintf("  %-16s %s", fact.Label, fact.Text)) + "\n"
		}
	}
	return text
}

func (m *matcher) FailureMessage(any) string { return "Expected the reply to pass, but:\n" + m.report }

func (m *matcher) NegatedFailureMessage(any) string {
	return "Expected the reply to fail, but:\n" + m.report
}
