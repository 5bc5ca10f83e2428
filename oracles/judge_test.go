package oracles_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("Judge", func() {
	sound := turn{content: "Four."}
	got := func(status int, body string) turn {
		return turn{prompt: "And 3+1?", response: &history.Response{Status: status, Body: history.Bytes(body)}}
	}
	failed := func(byServer bool) turn {
		return turn{response: &history.Response{Failure: &history.Failure{Message: "the cause", ByServer: byServer}}}
	}
	verdicts := func(c *history.Case, required ...history.Feature) []string {
		results, _ := oracles.Judge(c, required)
		return times(len(results), func(i int) string { return results[i].Oracle + " " + string(results[i].Verdict) })
	}
	const chunk = `data: {"choices":[{"index":0,"delta":{"content":"4"}}]}` + "\n\n"

	twins("well-formed wants a stream to have a finish reason, though not [DONE]", "well-formed",
		func() story {
			return alone(got(200, chunk+`data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`+"\n\n"))
		},
		func() story { return alone(got(200, chunk+"data: [DONE]\n\n")) }, "a broken reply")

	It("fails the refusal of a request that was served before, and leaves another open", func() {
		refused := got(400, `{"error":"no tools"}`)
		Expect(alone(sound, refused).result("well-formed").Verdict).To(Equal(oracles.Inconclusive))
		refused.prompt = sound.prompt
		Expect(alone(sound, refused).result("well-formed")).To(haveVerdict(oracles.Fail, "refuses a request that it also served"))
	})

	It("fails a refusal that only a lower cap brings on, but not a higher one", func() {
		refused := turn{request: object{"max_tokens": 4000}, response: got(400, `{"error":"bad JSON"}`).response}
		Expect(alone(sound, refused).result("well-formed").Verdict).To(Equal(oracles.Inconclusive))
		refused.request = object{"max_tokens": 5}
		Expect(alone(sound, refused).result("well-formed")).To(haveVerdict(oracles.Fail, "served with a higher max_tokens"))
	})

	DescribeTable("sorts a request with no usable reply, whatever the case checks",
		func(t turn, verdict oracles.Verdict, summary string) {
			results, needs := oracles.Judge(alone(sound, t).record("no-leak"), nil)
			Expect(results).To(ConsistOf(And(haveVerdict(verdict, summary), HaveField("Oracle", "well-formed"))))
			Expect(needs).To(BeZero())
		},
		Entry("a dropped connection", failed(true), oracles.Fail, "the cause"),
		Entry("a server out of reach", failed(false), oracles.Error, "the cause"),
		Entry("HTTP 500", got(500, `{"error":{"message":"boom"}}`), oracles.Fail, "boom"),
		Entry("an error in a stream", got(200, chunk+`data: {"error":{"message":"boom"}}`+"\n\n"), oracles.Fail, "boom"),
		Entry("a web page", got(200, "<html>"), oracles.Fail, "<html>"),
		Entry("half a JSON document", got(200, `{"choices":[{"mess`), oracles.Fail, "a broken reply"),
		Entry("a proxy's error", got(502, "Bad Gateway"), oracles.Error, "HTTP 502"),
		Entry("a lapsed key", got(401, `{"error":"no"}`), oracles.Error, "HTTP 401"),
		Entry("an open refusal", got(400, `{"error":"no tools"}`), oracles.Inconclusive, "no tools"),
		Entry("a prompt too long", got(400, `{"error":{"type":"exceed_context_size_error","message":"too long"}}`), oracles.Inconclusive, "--declare context_length=N"),
	)

	DescribeTable("fails a timeout only if the server is stuck after a hang-up", func(leaves, stuck bool, usual time.Duration, verdict oracles.Verdict) {
		easy := got(200, `{"choices":[{"index":0,"finish_reason":"stop","message":{"content":"4"}}]}`)
		easy.response.Elapsed = usual
		timeout := turn{response: &history.Response{Elapsed: 15 * time.Minute, Failure: &history.Failure{Message: "the cause", Stuck: stuck}}}
		Expect(alone(easy, turn{content: "1, 2", hangUp: leaves, abandoned: leaves}, timeout).result("well-formed")).To(haveVerdict(verdict, "the cause"))
	},
		Entry("as here", true, true, time.Second, oracles.Fail),
		Entry("not if nobody hung up", false, true, time.Second, oracles.Error),
		Entry("not if it answers again", true, false, time.Second, oracles.Error),
		Entry("not if it is so slow that it may still be finishing", true, true, time.Minute, oracles.Error),
	)

	It("lets a case that was cut short prove a fault, but not the absence of one", func() {
		c := alone(turn{content: strings.Repeat("!", 40), finish: "length"}).record("no-leak", "no-degeneration")
		c.End = &history.End{Reason: "interrupted"}
		Expect(verdicts(c)).To(Equal([]string{"well-formed error", "no-degeneration fail"}))
	})

	It("does not let sound framing make a pass of a case that checked nothing", func() {
		Expect(verdicts(alone(sound).record("fidelity"))).To(Equal([]string{"fidelity skipped"}))
	})

	It("fails a skip for lack of a required feature, and no other", func() {
		c := alone(sound).on(func(t *history.Target) { t.Usage = false }).record("fidelity", "whole-prompt")
		Expect(verdicts(c, history.FeatureReference)).To(Equal([]string{"fidelity fail", "whole-prompt skipped"}))
	})

	It("reports streamed requests that were left out as a skip", func() {
		c := alone(sound).record("no-leak")
		c.End = &history.End{}
		Expect(verdicts(c, history.FeatureStreaming)).To(Equal([]string{"no-leak pass"}))
		c.End.Unstreamed = 2
		Expect(verdicts(c)).To(Equal([]string{"no-leak pass", "streaming skipped"}))
		Expect(verdicts(c, history.FeatureStreaming)).To(Equal([]string{"no-leak pass", "streaming fail"}))
	})

	It("withholds a verdict while the reference has not answered", func() {
		results, needs := oracles.Judge(compared(sound, turn{content: "4<file_sep>"}).record("no-leak", "stops-at-eos"), nil)
		Expect(results[0].Verdict).To(Equal(oracles.Inconclusive))
		Expect(needs).To(Equal(oracles.Needs{Replays: []int{1, 2}}))
	})

	It("asks for no more rounds once anything has failed", func() {
		easy, hard := turn{answer: "4", content: "4", sentinel: true}, turn{prompt: "And 3+1?", answer: "4", content: "5"}
		_, needs := oracles.Judge(alone(easy, hard).record("known-answer"), nil)
		Expect(needs.Round).To(BeTrue())
		hard.content += endOfTurn
		_, needs = oracles.Judge(alone(easy, hard).record("known-answer"), nil)
		Expect(needs.Round).To(BeFalse())
	})

	It("calls a check that it does not know an error", func() {
		Expect(alone(sound).result("from-the-future")).To(haveVerdict(oracles.Error, `no check named "from-the-future"`))
	})

	It("passes no check on a case with no exchange", func() {
		for _, oracle := range oracles.List() {
			Expect(compared().result(oracle.Name).Verdict).To(BeElementOf(oracles.Inconclusive, oracles.Skipped), oracle.Name)
		}
	})

	DescribeTable("Overall",
		func(overall oracles.Verdict, others ...oracles.Verdict) {
			results := times(len(others), func(i int) oracles.Result { return oracles.Result{Verdict: others[i]} })
			Expect(oracles.Overall(append(results, oracles.Result{Verdict: overall}))).To(Equal(overall))
		},
		Entry(nil, oracles.Fail, oracles.Error, oracles.Inconclusive, oracles.Pass),
		Entry(nil, oracles.Error, oracles.Inconclusive, oracles.Pass),
		Entry(nil, oracles.Inconclusive, oracles.Pass, oracles.Skipped),
		Entry(nil, oracles.Pass, oracles.Skipped),
		Entry(nil, oracles.Skipped, oracles.Skipped),
	)

	It("has no check that panics, however odd the reply", func() {
		odd := []turn{
			{}, {content: "\uFFFD", finish: "length"}, {content: "</think>", finish: "tool_calls", usage: counts(-1, -1)},
			{content: "a", logprobs: []object{{}, entry("", nil, "", nil), entry("a", 9)}, choice: object{"token_ids": []int{-1}, "prompt_token_ids": []int{}}},
			{message: object{"tool_calls": []object{{}, {"index": -5, "function": object{"arguments": " "}}}}, finish: "tool_calls", usage: counts(1, 99)},
			{reply: object{"choices": []object{{"index": 7}, {"index": 0}}}},
		}
		requests := []object{
			nil, {"n": 2, "stop": ""}, {"logprobs": true, "top_logprobs": 2, "stop": []any{nil, "a"}}, {"temperature": 1, "top_p": 1, "seed": 1, "messages": nil},
			{"tools": []any{nil, object{"function": 1}}, "tool_choice": "required", "response_format": object{"type": "json_schema"}},
		}
		var turns []turn
		for _, request := range requests {
			for _, t := range odd {
				turns = append(turns, t.asking(request), streamed(t.asking(request)))
			}
		}
		for _, o := range oracles.List() {
			for _, s := range []story{alone(turns...), compared(turns...)} {
				results, _ := s.judgedInFull(o.Name)
				Expect(results).NotTo(ContainElement(HaveField("Summary", ContainSubstring("crashed"))), o.Name)
			}
		}
	})

	It("makes an error of a check that crashes all the same", func() {
		c := compared(turn{content: "Four."}).record("fidelity")
		c.Samples[0].Replay = &history.Replay{Positions: []history.Position{{}}}
		results, _ := oracles.Judge(c, nil)
		Expect(results[0]).To(haveVerdict(oracles.Error, "the check crashed"))
	})
})

var _ = Describe("The checks that hold for every reply", func() {
	judged := func(turns ...turn) []string {
		results, _ := oracles.Judge(alone(turns...).record("no-degeneration"), nil)
		return times(len(results), func(i int) string { return results[i].Oracle + " " + string(results[i].Verdict) })
	}
	It("show only when they fail", func() {
		Expect(judged(turn{content: "Four."})).To(ConsistOf("no-degeneration pass"))
		Expect(judged(turn{content: "Four.<|im_end|>", finish: "tool_calls", usage: counts(0, 3)})).To(
			ConsistOf("no-degeneration pass", "finish-reason fail", "usage fail", "no-leak fail"))
	})

	It("leave a sampled model its role lines, but not a control token", func() {
		hot := object{"temperature": 1.5}
		Expect(judged(turn{content: "Four.\nuser\nMore", request: hot})).To(ConsistOf("no-degeneration pass"))
		Expect(judged(turn{content: "Four.<|im_start|>", request: hot})).To(ContainElement("no-leak fail"))
	})

	It("pass over a reply that we left and the error that an invalid request gets, but not a dropped connection", func() {
		sound, left := turn{content: "Four."}, turn{hangUp: true, abandoned: true, response: events(chunk("a", `{"content":"!"}`, ""))}
		Expect(judged(sound, left, turn{invalid: true, response: &history.Response{Status: 500}})).To(ConsistOf("no-degeneration pass"))
		dropped := &history.Response{Failure: &history.Failure{Message: "reset", ByServer: true}}
		Expect(judged(sound, turn{invalid: true, response: dropped})).To(ConsistOf("well-formed fail"))
	})

	It("do not let a case pass whose client never got to hang up", func() {
		Expect(judged(turn{content: "Four.", hangUp: true})).To(ConsistOf("well-formed skipped"))
	})
})
