package oracles_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

func TestOracles(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Oracles")
}

type object = map[string]any

const endOfTurn = "<|im_end|>"

// turn is one exchange as a spec describes it. Whatever it leaves out is ordinary and healthy.
type turn struct {
	prompt, content, reasoning, finish   string
	answer                               string
	exact, sentinel                      bool
	round, paddedTo, resizes             int
	step, variant                        string
	optional, invalid, hangUp, abandoned bool
	secrets                              []string
	// calls are those of a right reply.
	calls []history.Call
	// request and message are merged into the request's body and the reply's message.
	request, message, choice, reply object
	flush                           history.Flush
	logprobs                        []object
	usage                           object
	promptTokens                    int
	response                        *history.Response
	script                          *history.Script

	// These are given to the oracle only if it asks for them.
	replay    []history.Position
	fromText  bool
	garbled   bool
	reference string
	rescore   *history.Response
	trace     *turn
	guesses   history.Guesses
	// shifted is the replay of the reply to the shifted request.
	shifted *history.Replay
	// referenceTurn is the reference's reply where its text is not enough.
	referenceTurn *turn
}

// story is a case's history, with the answers that the reference would give.
type story struct {
	turns     []turn
	reference *history.Reference
	target    history.Target
	options   string
	siblings  int
	// beside are the checks that the case has after the one under test.
	beside     []history.Check
	inspection *history.Inspection
}

func alone(turns ...turn) story {
	return story{turns: turns, target: history.Target{Name: "server", Logprobs: true, Usage: true}}
}

func compared(turns ...turn) story {
	s := alone(turns...)
	s.reference = &history.Reference{
		Precision: history.Precision{Quantization: "Q8_0"}, Control: "int8", VocabSize: 49152,
		StopTokens: []history.Token{token(endOfTurn)},
		Markers:    []string{"<|im_start|>", endOfTurn, "<think>", "</think>", "<tool_call>", "<file_sep>"},
		Roles:      []string{"system", "user", "assistant"},
	}
	return s
}

func (s story) on(change func(*history.Target)) story {
	change(&s.target)
	return s
}

func otherWeights(t *history.Target) { t.Precision.Quantization = "Q4_0" }

func (s story) with(options string) story {
	s.options = options
	return s
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return data
}

func merged(base, over object) object {
	maps.Copy(base, over)
	return base
}

func (t turn) exchange(number int) *history.Exchange {
	request := merged(object{
		"messages": []object{{"role": "user", "content": cmp.Or(t.prompt, "What is 2+2?")}}, "temperature": 0, "max_tokens": 40,
	}, t.request)
	return &history.Exchange{
		Number: number, Round: t.round, Step: cmp.Or(t.step, "step"), Variant: t.variant, Optional: t.optional,
		Invalid: t.invalid, HangUp: t.hangUp, Abandoned: t.abandoned, Secrets: t.secrets, Flush: t.flush,
		Calls: t.calls, PaddedTo: t.paddedTo, Resizes: t.resizes, Sentinel: t.sentinel, Answer: t.answer, Exact: t.exact,
		PromptTokens: t.promptTokens, Script: t.script, Request: encode(request), Response: *cmp.Or(t.response, t.recorded()),
	}
}

func (t turn) recorded() *history.Response {
	choice := object{
		"index": 0, "finish_reason": cmp.Or(t.finish, "stop"), "logprobs": object{"content": t.logprobs},
		"message": merged(object{"content": t.content, "reasoning_content": t.reasoning}, t.message),
	}
	maps.Copy(choice, t.choice)
	body := merged(object{"choices": []object{choice}, "usage": t.usage}, t.reply)
	if t.request["stream"] != true {
		return &history.Response{Status: 200, Body: encode(body)}
	}
	choice["delta"] = choice["message"]
	delete(choice, "message")
	return events(string(encode(body)), "[DONE]")
}

func events(data ...string) *history.Response {
	return &history.Response{Status: 200, Body: history.Bytes("data: " + strings.Join(data, "\n\ndata: ") + "\n\n")}
}

func (s story) record(checks ...string) *history.Case {
	c := &history.Case{Plan: history.Plan{Scenario: "scenario", Name: "case", Siblings: s.siblings}, Target: s.target, Reference: s.reference}
	for _, check := range checks {
		c.Plan.Checks = append(c.Plan.Checks, history.Check{Name: check, Options: json.RawMessage(s.options)})
	}
	c.Plan.Checks, c.Inspection = append(c.Plan.Checks, s.beside...), s.inspection
	for i, t := range s.turns {
		Expect(c.Add(history.Event{Exchange: t.exchange(i + 1)})).To(Succeed())
	}
	return c
}

func (s story) judged(check string) (oracles.Result, oracles.Needs) {
	GinkgoHelper()
	results, needs := s.judgedInFull(check)
	return results[0], needs
}

// judgedInFull plays the runner: it gives the oracles what they ask of the reference, and returns the verdict
// with those of the checks for every case that fail.
func (s story) judgedInFull(check string) ([]oracles.Result, oracles.Needs) {
	GinkgoHelper()
	c := s.record(check)
	for range 4 + len(s.turns) { // Some oracles ask about one exchange at a time.
		results, needs := oracles.Judge(c, nil)
		if !needs.FromReference() && len(needs.Rescores)+len(needs.Traces)+len(needs.Shifts) == 0 {
			return results, needs
		}
		for _, number := range needs.Traces {
			Expect(c.Add(history.Event{Trace: &history.ReferenceReply{Exchange: number, Response: *cmp.Or(s.turns[number-1].trace, &turn{}).recorded()}})).To(Succeed())
		}
		for _, number := range needs.Rescores {
			Expect(c.Add(history.Event{Rescore: &history.Rescore{Exchange: number, Response: *s.turns[number-1].rescore}})).To(Succeed())
		}
		for _, number := range needs.Shifts {
			Expect(c.Add(history.Event{Shifted: &history.Shifted{Exchange: number, Replay: s.turns[number-1].shifted}})).To(Succeed())
		}
		for _, number := range needs.Guesses {
			guesses := s.turns[number-1].guesses
			guesses.Exchange = number
			Expect(c.Add(history.Event{Guesses: &guesses})).To(Succeed())
		}
		for _, number := range needs.Replays {
			Expect(c.Add(history.Event{Replay: s.turns[number-1].replayed(number)})).To(Succeed())
		}
		for _, number := range needs.ReferenceReplies {
			response := cmp.Or(s.turns[number-1].referenceTurn, &turn{content: cmp.Or(s.turns[number-1].reference, "Something else.")}).recorded()
			Expect(c.Add(history.Event{ReferenceReply: &history.ReferenceReply{Exchange: number, Response: *response}})).To(Succeed())
		}
	}
	Fail("the oracle keeps asking for evidence")
	return nil, oracles.Needs{}
}

func (s story) result(check string) oracles.Result {
	GinkgoHelper()
	result, _ := s.judged(check)
	return result
}

func (t turn) replayed(number int) *history.Replay {
	if t.replay == nil {
		return &history.Replay{Exchange: number, Problem: "the reply shows no token"}
	}
	replay := &history.Replay{Exchange: number, Source: history.FromIDs, Complete: !t.fromText, Garbled: t.garbled, PromptTokens: 31}
	for i, position := range t.replay {
		unseenEnd := i == len(t.replay)-1 && string(position.Emitted.Bytes) == endOfTurn && !strings.HasSuffix(t.content, endOfTurn)
		position.Guessed = t.fromText && !unseenEnd
		replay.Positions = append(replay.Positions, position)
	}
	return replay
}

func token(text string) history.Token {
	return history.Token{ID: int32(crc32.ChecksumIEEE([]byte(text)) >> 8), Bytes: history.Bytes(text)}
}

// instead is a position at which the reference prefers another token by margin nats.
// Its control moves the top tokens by ±0.035, which makes the noise 0.05.
func instead(emitted, best string, margin float32) history.Position {
	position := history.Position{Emitted: history.Scored{Token: token(emitted), Logprob: -0.5 - margin}, Tail: -margin}
	position.Top = []history.Scored{{Token: token(best), Logprob: -0.5}}
	if emitted != best && margin < 5 {
		position.Top = append(position.Top, position.Emitted)
	}
	for len(position.Top) < 16 {
		position.Top = append(position.Top, history.Scored{Token: token(fmt.Sprint("§", len(position.Top))), Logprob: -6})
	}
	for i := range position.Top {
		position.Top[i].Control = position.Top[i].Logprob + 0.034*float32(1-i%2*2)
	}
	return position
}

// agreed are positions at which the emitted token is the reference's choice.
func agreed(tokens ...string) []history.Position {
	var positions []history.Position
	for _, text := range tokens {
		positions = append(positions, instead(text, text, 0))
	}
	return positions
}

// entry is a logprob entry whose top list is given as token, logprob, token, logprob...
func entry(text string, logprob any, top ...any) object {
	list := []object{}
	for i := 0; i < len(top); i += 2 {
		list = append(list, object{"token": top[i], "logprob": top[i+1]})
	}
	return object{"token": text, "logprob": logprob, "top_logprobs": list}
}

func times[T any](n int, build func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = build(i)
	}
	return values
}

func haveVerdict(verdict oracles.Verdict, summary string) types.GomegaMatcher {
	return And(HaveField("Verdict", verdict), HaveField("Summary", ContainSubstring(summary)))
}

// twins declares a spec in which an oracle passes one history and fails its near twin.
func twins(name, check string, accepted, rejected func() story, summary string) {
	It(name, Offset(1), func() {
		Expect(accepted().result(check)).To(HaveField("Verdict", oracles.Pass))
		Expect(rejected().result(check)).To(haveVerdict(oracles.Fail, summary))
	})
}

// concludes declares a spec of the verdict on one history.
func concludes(name, check string, verdict oracles.Verdict, summary string, tell func() story) {
	It(name, Offset(1), func() { Expect(tell().result(check)).To(haveVerdict(verdict, summary)) })
}

func factsOf(result oracles.Result) string {
	GinkgoHelper()
	Expect(result.Evidence).NotTo(BeEmpty())
	var lines []string
	for _, fact := range result.Evidence[0].Facts {
		lines = append(lines, fact.Label+": "+fact.Text)
	}
	return strings.Join(lines, "\n")
}
