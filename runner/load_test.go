package runner_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

var _ = Describe("Requests in flight together", func() {
	BeforeEach(func() { DeferCleanup(runner.TrustCrowds()) })
	passes, alone := HavePrefix("pass"), HaveEach(HaveLen(1))
	two := asks("s", independent, "q1, q2", "q3, q4")
	loaded := func(h *hall, text string, filters ...string) runner.Options {
		options := optionsFor(h.Server, text, filters...)
		options.Parallel = 4
		return options
	}
	judged := func(ctx context.Context, options runner.Options) *runner.Outcome {
		GinkgoHelper()
		outcome := run(ctx, options)
		Expect(judge.Stored(outcome.Dir)).To(HaveField("Results", outcome.Results))
		return outcome
	}
	// launching gives each start a new hall.
	launching := func(options runner.Options, next func() *hall) runner.Options {
		options.Targets = []runner.Target{{Name: "a", Start: func(context.Context, io.Writer) (runner.Server, error) {
			return runner.Server{URL: next().open().URL, Stop: func() error { return nil }}, nil
		}}}
		return options
	}

	It("are those of independent cases, and never more than the cap", func(ctx context.Context) {
		h := (&hall{quorum: 4}).open()
		var most atomic.Int32
		h.answer = func(*visit) bool {
			h.mutex.Lock()
			defer h.mutex.Unlock()
			most.Store(max(most.Load(), int32(len(h.flying)+1)))
			return false
		}
		Expect(byCase(judged(ctx, loaded(h, asks("s", independent, "q1, q2", "q3, q4, q5", "q6, q7, q8, q9"))))).To(HaveEach(passes))
		Expect(h.company("q1")).To(ConsistOf(ContainElements("q2", "q3", "q4")))
		Expect(h.company("q")).To(HaveLen(9))
		Expect(most.Load()).To(BeNumerically("<=", 4))
	})

	It("leave the default suite's history and verdicts as they are one at a time, and its order's cases alone", func(ctx context.Context) {
		h := (&hall{}).open()
		options := loaded(h, "", "eos-overrun/misleading", "greedy-determinism/repeat", "corrupted-weights/short")
		h.answer = func(v *visit) bool { return !v.Stream && v.say(copying(v.question)) }
		options.Cases = slices.DeleteFunc(options.Cases, func(c scenarios.Case) bool { return strings.HasSuffix(c.Name, "stream") })
		serial := options
		serial.Parallel, serial.Dir = 1, filepath.Join(GinkgoT().TempDir(), "serial")
		want := run(ctx, serial)
		Expect(h.company("")).To(alone)
		got := judged(ctx, options)
		Expect(byCase(got)).To(Equal(byCase(want)))
		// A case that does not pass is there twice.
		Expect(slices.Compact(slices.Sorted(slices.Values(exchangesOf(got))))).To(ConsistOf(exchangesOf(want)))
		Expect(store.ReadEvents(got.Dir, func(event history.Event) error {
			if event.Exchange != nil && strings.HasPrefix(event.Case, "greedy") {
				Expect(event.Exchange.InFlight).To(BeZero())
			}
			return nil
		})).To(Succeed())
	})

	It("keep the order of a user's other scenarios, and overtake none", func(ctx context.Context) {
		h := (&hall{quorum: 2}).open()
		outcome := judged(ctx, loaded(h, asks("a", independent, "q1, q2")+asks("b", "", "own1, own2")+asks("c", independent, "z1, z2")))
		Expect(h.company("own")).To(And(HaveLen(2), alone))
		place := func(question string) int {
			return slices.IndexFunc(h.Bodies(), func(body string) bool { return strings.Contains(body, `"`+question+`"`) })
		}
		Expect(min(place("z1"), place("z2"))).To(BeNumerically(">", place("own2")))
		Expect(exchangesOf(outcome)).To(HaveExactElements(HavePrefix("a/c1 1"), HavePrefix("a/c1 2"), HavePrefix("b/c1 1"), HavePrefix("b/c1 2"), HavePrefix("c/c1 1"), HavePrefix("c/c1 2")))
	})

	Context("where sentinels watch for damage", func() {
		step := func(keys, questions string) string {
			return "\n  - {" + keys + "each: {p: [" + questions + "]}, request: {messages: [{role: user, content: $p}]}}"
		}
		watching := "name: w\nindependent: true\nchecks: [no-leak]\nsteps:" +
			step("sentinel: true, ", "q1, q2") + step("", "hard1, hard2") + step("sentinel: true, ", "after1, after2") + "\n---\n"

		It("go stage by stage, with no other case's", func(ctx context.Context) {
			h := (&hall{quorum: 2}).open()
			judged(ctx, loaded(h, asks("a", independent, "x1, x2")+watching+asks("c", independent, "z1, z2")))
			Expect(h.company("q")).To(HaveEach(ConsistOf("q1", "q2")))
			Expect(h.company("hard")).To(HaveEach(HaveEach(HavePrefix("hard"))))
			Expect(h.company("after")).To(HaveEach(HaveEach(HavePrefix("after"))))
		})

		It("are none if the server promises the same bits each time", func(ctx context.Context) {
			h := (&hall{}).open()
			options := loaded(h, watching)
			options.Targets[0].Declared.BitDeterministic = true
			judged(ctx, options)
			Expect(h.company("")).To(alone)
		})
	})

	It("let the first with a long prefix go before the others that have it", func(ctx context.Context) {
		h := (&hall{quorum: 3}).open()
		judged(ctx, loaded(h, "name: s\nindependent: true\nchecks: [no-leak]\nsteps: [{each: {p: [first, q1, q2, q3]}, request: {messages: [{role: system, content: "+
			strings.Repeat("word ", 1000)+"}, {role: user, content: $p}]}}]"))
		Expect(h.company("first")).To(alone)
		Expect(h.company("q1")).To(ConsistOf(ConsistOf("q1", "q2", "q3")))
	})

	It("are not padded ones, if each slot would read the padding anew", func(ctx context.Context) {
		var filled atomic.Int32
		h := (&hall{quorum: 2, answer: func(v *visit) bool {
			if !strings.HasSuffix(v.question, "Go on.") {
				return false
			}
			fmt.Fprintf(v.w, `{"choices":[{"finish_reason":"stop","message":{"content":"Yes."}}],"usage":{"prompt_tokens":260,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":%d}}}`,
				map[bool]int{true: 250}[filled.Add(1) == 2])
			return true
		}}).open()
		outcome := judged(ctx, loaded(h, asks("a", independent, "q1, q2")+"name: p\nindependent: true\nchecks: [no-leak]\nsteps: [{each: {n: 1..6}, task: sum, pad: {tokens: 300}}]"))
		Expect(store.ReadEvents(outcome.Dir, func(event history.Event) error {
			if event.Exchange != nil {
				Expect(event.Exchange.InFlight).To(Equal(map[string]int{"a/c1": 2}[event.Case]))
			}
			return nil
		})).To(Succeed())
	})

	DescribeTable("are none on a server that, in a crowd,", func(ctx context.Context, crowded func(*visit) bool) {
		h := (&hall{answer: func(v *visit) bool { return len(v.met) > 1 && crowded(v) }}).open()
		Expect(byCase(judged(ctx, loaded(h, two)))).To(HaveEach(passes))
		Expect(h.company("q")).To(And(HaveLen(4), alone))
	},
		Entry("answers 429", func(v *visit) bool { return v.refuse(http.StatusTooManyRequests, "slow down") }),
		Entry("answers 500", func(v *visit) bool { return v.refuse(http.StatusInternalServerError, "not thread-safe") }),
		Entry("hangs up", func(*visit) bool { panic(http.ErrAbortHandler) }),
		Entry("ends its streams early", func(v *visit) bool {
			fmt.Fprint(v.w, "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"Y\"}}]}\n\ndata: [DONE]\n\n")
			return true
		}),
	)

	It("are none in a case that is known to fail", func(ctx context.Context) {
		h := (&hall{}).open()
		options := loaded(h, two)
		options.KnownFailing = []scenarios.KnownFailure{{Cases: []string{"s/c1"}, Reason: "known"}}
		judged(ctx, options)
		Expect(slices.Concat(h.company("q1"), h.company("q2"))).To(alone)
	})

	DescribeTable("cost no verdict if they are too many, as shows by", func(ctx context.Context, status int, message string) {
		var refusals atomic.Int32
		h := (&hall{quorum: 4, answer: func(v *visit) bool {
			return v.question == "q1" && len(v.met) > 1 && refusals.Add(1) == 1 && v.refuse(status, message)
		}}).open()
		outcome := judged(ctx, loaded(h, asks("s", independent, "q1, q2, q3, q4")+asks("between", "", "own")+asks("z", independent, "z1, z2, z3, z4, z5")))
		Expect(byCase(outcome)).To(HaveEach(passes))
		Expect(h.company("q1")).To(HaveLen(2))
		Expect(store.ReadEvents(outcome.Dir, func(event history.Event) error {
			if event.Case == "z/c1" && event.Exchange != nil {
				Expect(event.Exchange.InFlight).To(BeNumerically("<=", 2))
			}
			return nil
		})).To(Succeed())
	},
		Entry("429", http.StatusTooManyRequests, "slow down"), Entry("503", http.StatusServiceUnavailable, "the queue is full"),
		Entry("a gateway's 504", http.StatusGatewayTimeout, "timed out"), Entry("a refusal", http.StatusBadRequest, "one at a time"),
		Entry("a shared context", http.StatusInternalServerError, "Context size has been exceeded."), Entry("memory", http.StatusInternalServerError, "CUDA out of memory"),
	)

	It("are tried alone if they fail, and then named as ever", func(ctx context.Context) {
		h := (&hall{quorum: 4, answer: func(v *visit) bool { return v.question == "q2" && v.say(leak) }}).open()
		outcome := judged(ctx, loaded(h, two))
		Expect(byCase(outcome)).To(And(HaveKeyWithValue("s/c1", And(HavePrefix("fail"), Not(ContainSubstring("load")))), HaveKeyWithValue("s/c2", passes)))
		Expect(h.company("q2")).To(HaveExactElements(HaveLen(4), HaveLen(1)))
		Expect(h.company("q3")).To(HaveLen(1))
	})

	DescribeTable("fail as such if only they get", func(ctx context.Context, wrong func(*visit) bool) {
		h := (&hall{quorum: 4, answer: func(v *visit) bool { return v.question == "q2" && len(v.met) > 1 && wrong(v) }}).open()
		outcome := judged(ctx, loaded(h, two))
		Expect(byCase(outcome)).To(And(HaveKeyWithValue("s/c1", HavePrefix("fail: only under load: ")), HaveKeyWithValue("s/c2", passes)))
		var shown []int
		Expect(judge.Review(outcome.Dir, func(c *history.Case, results []oracles.Result) {
			if oracles.Overall(results) == oracles.Fail {
				shown = append(shown, c.Sample(results[0].Evidence[0].Exchange).InFlight)
			}
		})).Error().NotTo(HaveOccurred())
		Expect(shown).To(ConsistOf(4))
	},
		Entry("a wrong reply", func(v *visit) bool { return v.say(leak) }),
		Entry("an error that is not about room", func(v *visit) bool { return v.refuse(http.StatusInternalServerError, "index out of range") }),
		Entry("an error that only sounds so", func(v *visit) bool {
			return v.refuse(http.StatusInternalServerError, "too many indices for tensor kv_cache, with capacity 8")
		}),
	)

	It("keep their failure if the run is interrupted before it is tried alone, and when it is resumed", func(spec context.Context) {
		ctx, interrupt := context.WithCancel(spec)
		defer interrupt()
		h := (&hall{quorum: 4, answer: func(v *visit) bool {
			if v.question == "q1" && len(v.met) == 1 {
				interrupt()
			}
			return v.question == "q2" && len(v.met) > 1 && v.say(leak)
		}}).open()
		options := loaded(h, two)
		outcome, err := runner.Run(ctx, options)
		Expect(err).To(MatchError("interrupted"))
		Expect(byCase(outcome)).To(HaveKeyWithValue("s/c1", HavePrefix("fail: under load: ")))
		options.Resume, options.Parallel = true, 1
		Expect(byCase(judged(spec, options))).To(And(HaveKeyWithValue("s/c1", MatchRegexp("^fail: .*under load: ")), HaveKeyWithValue("s/c2", passes)))
	})

	Context("on a server that dies", func() {
		BeforeEach(func() { DeferCleanup(runner.StretchMoments()) })
		// dying has a hall drop the first request that is fatal, and all after it. The others of a quorum wait to go down with it.
		dying := func(quorum int, fatal func(*visit) bool) *hall {
			var dead atomic.Bool
			return &hall{quorum: quorum, answer: func(v *visit) bool {
				if fatal(v) || dead.Load() {
					dead.Store(true)
					panic(http.ErrAbortHandler)
				}
				return false
			}}
		}
		firstOnly := func(fatal func(*visit) bool) func() *hall {
			quorum := 4
			return func() *hall { defer func() { quorum = 0 }(); return dying(quorum, fatal) }
		}
		nearKiller := func(v *visit) bool { return slices.Contains(v.met, "q4") }
		inCrowd := func(v *visit) bool { return !v.isSurvey() && len(v.met) > 1 }

		It("leave the blame with the later case whose request kills it", func(ctx context.Context) {
			Expect(byCase(judged(ctx, launching(loaded((&hall{}).open(), two), firstOnly(nearKiller))))).To(And(
				HaveKeyWithValue("s/c1", passes), HaveKeyWithValue("s/c2", And(HavePrefix("fail"), Not(ContainSubstring("load"))))))
		})

		It("fail one case if only load kills it, and let the others pass", func(ctx context.Context) {
			Expect(byCase(judged(ctx, launching(loaded((&hall{}).open(), two), firstOnly(inCrowd))))).To(And(
				HaveKeyWithValue("s/c1", HavePrefix("fail: only under load: ")), HaveKeyWithValue("s/c2", passes)))
		})

		It("still fail the run if it is not ours to restart", func(ctx context.Context) {
			Expect(byCase(judged(ctx, loaded(dying(4, nearKiller).open(), two)))).To(HaveKeyWithValue("s/c1", MatchRegexp(`^fail: under load: .* of s/c2`)))
		})

		It("keep the error that was its last word, though it sounds like overload", func(ctx context.Context) {
			var h *hall
			h = &hall{quorum: 4, answer: func(v *visit) bool {
				if v.isSurvey() || len(v.met) == 1 {
					return false
				}
				_ = h.Listener.Close()
				h.Config.SetKeepAlivesEnabled(false)
				return v.refuse(http.StatusInternalServerError, "CUDA out of memory")
			}}
			Expect(byCase(judged(ctx, loaded(h.open(), two)))).To(HaveKeyWithValue("s/c1", MatchRegexp(`^fail: under load: .*CUDA out of memory`)))
		})

		It("fail one case if the survey kills it, or end the run with advice if it stays dead", func(ctx context.Context) {
			crowded := func(v *visit) bool { return len(v.met) > 1 }
			Expect(byCase(judged(ctx, launching(loaded((&hall{}).open(), two), func() *hall { return dying(0, crowded) })))).To(And(
				HaveKeyWithValue("s/c1", HavePrefix("fail: under load: the server stopped answering")), HaveKeyWithValue("s/c2", passes)))
			_, err := runner.Run(ctx, loaded(dying(0, crowded).open(), two))
			Expect(err).To(MatchError(HaveSuffix("4 requests at once; restart it, and pass --parallel 1")))
		})
	})

	Context("of a file", func() {
		const unsendable = `{"input":"Go on.","previous_response_id":"earlier"}` + "\n"
		fileOf := func(h *hall, more ...string) runner.Options {
			lines := strings.Join(more, "")
			for i := range 20 {
				lines += fmt.Sprintf(`{"messages":[{"role":"user","content":"q%d"}],"temperature":0,"tools":[{"type":"function","function":{"name":"f"}}]}`+"\n", i)
			}
			path := filepath.Join(GinkgoT().TempDir(), "requests.jsonl")
			Expect(os.WriteFile(path, []byte(lines), 0o600)).To(Succeed())
			file, err := scenarios.Load("", []string{path}, oracles.Checks())
			Expect(err).NotTo(HaveOccurred())
			options := loaded(h, two)
			options.Cases = file[0].Cases
			return options
		}

		It("go to the target and to a reference server, once each, and within --requests", func(ctx context.Context) {
			h, peer := (&hall{quorum: 4}).open(), (&hall{quorum: 4}).open()
			options := fileOf(h)
			options.ReferenceServer, options.Budget.Requests = &runner.Target{URL: peer.URL}, 17
			sent := exchangesOf(judged(ctx, options))
			Expect(h.company("q")).To(HaveLen(17))
			Expect(peer.company("q")).To(HaveLen(17))
			options.Parallel, options.Dir = 1, filepath.Join(GinkgoT().TempDir(), "serial")
			Expect(exchangesOf(run(ctx, options))).To(Equal(sent))
		})

		DescribeTable("go on, one at a time, while the reference works, unless the two share the machine", func(ctx context.Context, sharesWell bool) {
			second := make(chan struct{})
			var asked, ahead atomic.Int32
			h := (&hall{answer: func(v *visit) bool {
				if strings.HasPrefix(v.question, "q") && asked.Add(1) == 2 {
					close(second)
				}
				return false
			}}).open()
			peer := (&hall{answer: func(v *visit) bool {
				if strings.HasPrefix(v.question, "q") && ahead.Load() == 0 {
					if sharesWell {
						<-second
					}
					ahead.Store(asked.Load())
				}
				return false
			}}).open()
			options := fileOf(h)
			options.ReferenceServer, options.Targets[0].InProcess = &runner.Target{URL: peer.URL}, sharesWell
			options.KnownFailing = []scenarios.KnownFailure{{Cases: []string{"requests"}, Reason: "it keeps the case from load"}}
			judged(ctx, options)
			Expect(h.company("q")).To(And(HaveLen(20), alone))
			Expect(ahead.Load()).To(BeEquivalentTo(map[bool]int{true: 2, false: 1}[sharesWell]))
		}, Entry(nil, true), Entry(nil, false))

		It("are not sent again for one that was required, and left out", func(ctx context.Context) {
			h := (&hall{quorum: 4}).open()
			options := fileOf(h, unsendable)
			options.Required = []history.Feature{history.FeatureRequest}
			Expect(byCase(judged(ctx, options))).To(HaveEach(HavePrefix("fail: requests is required")))
			Expect(h.company("q")).To(HaveLen(20))
		})

		DescribeTable("are tried alone until they fail again", func(ctx context.Context, onlyInCrowd bool, summary string) {
			var first atomic.Pointer[string]
			h := (&hall{quorum: 4, answer: func(v *visit) bool {
				if !strings.HasPrefix(v.question, "q") {
					return false
				}
				first.CompareAndSwap(nil, &v.question)
				return v.question == *first.Load() && (len(v.met) > 1 || !onlyInCrowd) && v.say(leak)
			}}).open()
			outcome := judged(ctx, fileOf(h, unsendable))
			Expect(byCase(outcome)).To(HaveEach(HavePrefix(summary)))
			Expect(outcome.Results).To(ContainElement(HaveField("Notes", ContainElement(ContainSubstring("left out: 1 of the file's 21")))))
			Expect(len(h.company("q"))).To(map[bool]OmegaMatcher{true: Equal(40), false: BeNumerically("~", 22, 2)}[onlyInCrowd])
		},
			Entry("always", false, "fail: 5"), Entry("only under load", true, "fail: only under load: 5"),
		)
	})
})

var _ = DescribeTable("A crowd of 4 gains", func(alone, together time.Duration, gain float64) {
	Expect(runner.Gain(4, alone, together)).To(Equal(gain))
},
	Entry("all on a server that takes it at once", time.Second, time.Second, 4.0),
	Entry("nothing on one that queues it", time.Second, 4*time.Second, 1.0),
	Entry("nothing on one that is too quick to time", time.Millisecond, time.Millisecond, 1.0),
)
