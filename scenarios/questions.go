package scenarios

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// Question is what some steps of a case asked in an earlier run, and what was known of a right reply.
type Question struct {
	Round int `json:"round,omitempty"`
	// Steps has a StepLabel for each step that asked it.
	Steps []string `json:"steps"`
	// Body is the request, less what says only how the reply is reported.
	Body     json.RawMessage `json:"body"`
	Answer   string          `json:"answer,omitempty"`
	Exact    bool            `json:"exact,omitempty"`
	Calls    []Call          `json:"calls,omitzero"`
	Secrets  []string        `json:"secrets,omitempty"`
	PaddedTo int             `json:"padded_to,omitempty"`
}

// StepLabel tells a request from the others of its round.
func StepLabel(step, variant string) string { return path.Join(step, variant) }

func (s step) label() string { return StepLabel(s.name, s.variant) }

// BuiltIn is the Source of every built-in case, so that it stays the same case however it is reworded.
const BuiltIn = "built-in"

// Source changes when the user edits the case's steps or choice of checks. Unlike Digest, it does not change with the
// tasks. It is "" for a file of requests.
func (c Case) Source() string { return c.source }

func (l *loader) sourceOf(steps *strictyaml.Node, cell cell, checks []Check) string {
	if l.suite != "" {
		return BuiltIn
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%x\n", l.digestOf(steps))
	for _, axis := range slices.Sorted(maps.Keys(cell.values)) {
		fmt.Fprintf(hash, "%s %x\n", axis, l.digestOf(cell.values[axis]))
	}
	for _, check := range checks {
		fmt.Fprintln(hash, check.Name)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
}

// digestOf reads each node once, as thousands of cases may share it.
func (l *loader) digestOf(node *strictyaml.Node) [sha256.Size]byte {
	if _, known := l.digests[node]; !known {
		l.digests[node] = sha256.Sum256(node.JSON())
	}
	return l.digests[node]
}

// earlierQuestions finds a round's questions by the label of a step, and by the name of its draw.
type earlierQuestions struct{ byStep, byDraw map[inRound]*Question }

type inRound struct {
	round int
	name  string
}

// AskingAgain returns the case with these questions in place of those that its steps would make.
// The steps still decide how many requests there are and how they are sent.
func (c Case) AskingAgain(questions []Question) Case {
	steps := map[string]step{}
	for _, s := range c.steps {
		steps[s.label()] = s
	}
	c.earlier = earlierQuestions{map[inRound]*Question{}, map[inRound]*Question{}}
	// Backward, so that a draw keeps its first question, which is the one that no later step has cut short.
	for _, q := range slices.Backward(questions) {
		for _, label := range q.Steps {
			if s, found := steps[label]; found {
				c.earlier.byStep[inRound{q.Round, label}], c.earlier.byDraw[inRound{q.Round, s.draw}] = &q, &q
			}
		}
	}
	return c
}

// HasNewSteps reports whether a built-in case has a step that the earlier run would have sent, had it been there.
func (c Case) HasNewSteps() bool {
	return c.source == BuiltIn && slices.ContainsFunc(c.steps, func(s step) bool {
		return c.earlier.byStep[inRound{0, s.label()}] == nil && s.chance == 0 && s.raw == nil && s.after == nil && !s.delivery.Invalid && s.delivery.FromReply == ""
	})
}

// asEarlier rewords a step's request as the earlier run had it. A new step that repeats an old one gets the old conversation.
func (c Case) asEarlier(s step, round int, request Request) Request {
	q, isOwn := c.earlier.byStep[inRound{round, s.label()}]
	if !isOwn {
		q = c.earlier.byDraw[inRound{round, s.draw}]
	}
	builtIn := c.source == BuiltIn
	if q == nil || s.raw != nil || s.after != nil || s.task == nil && !builtIn || s.pad.Context > 0 && q.PaddedTo != s.pad.Tokens || q.dwarfs(request) {
		return request
	}
	then, now := fieldsOf(q.Body), fieldsOf(request.Body)
	request.Secrets, request.PaddedTo = q.Secrets, q.PaddedTo
	if isOwn && builtIn {
		request.Body, request.Answer, request.Exact, request.Calls = encodeObject(sameRequest(then, now)), q.Answer, q.Exact, q.Calls
		return request
	}
	// The fields keep their order, on which a baseline's key for the request depends.
	fields := overlay(now, only(then, "messages", "tools"))
	if s.task != nil {
		fields = overlay(fields, s.fields)
	}
	request.Body = encodeObject(fields)
	if s.answer == "" && s.keepsExpectation() && !s.isCut() {
		request.Answer, request.Exact = q.Answer, q.Exact
	}
	if s.calls == nil && s.keepsExpectation() && !s.isCut() {
		request.Calls = q.Calls
	}
	return request
}

// dwarfs bounds what a question can cost. It may come from anyone, and a step may repeat it thousands of times.
func (q *Question) dwarfs(request Request) bool {
	const slack, mostGrowth = 64 << 10, 16
	size := len(q.Body) + len(q.Answer) + len(encode(q.Secrets)) + len(encode(q.Calls))
	return q.PaddedTo < 0 || max(size, q.PaddedTo) > slack+mostGrowth*len(request.Body)
}

// sameRequest takes from an earlier request the fields that a step may have set. The others were added for that run's
// server, or from its replies, and the runner adds them anew.
func sameRequest(then, now []field) []field {
	keys := []string{"messages", "tools", "temperature", "top_p", "max_tokens", "seed", "n", "tool_choice", "parallel_tool_calls", "response_format"}
	for _, f := range now {
		keys = append(keys, f.key)
	}
	// An earlier request lacks max_tokens if its server did.
	asked := only(then, keys...)
	return overlay(overlay(asked, only(now, "max_tokens", "stream", "stream_options", "logprobs", "top_logprobs")), only(asked, "max_tokens"))
}

func fieldsOf(body []byte) (fields []field) {
	for key, value := range gjson.ParseBytes(body).ForEach {
		fields = append(fields, field{key.Str, []byte(value.Raw)})
	}
	return fields
}

func only(fields []field, keys ...string) []field {
	return slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return !slices.Contains(keys, f.key) })
}
