package oracles_test

import (
	"fmt"
	"hash/crc64"
	"math"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// madeUpModel has logprobs that each setting moves in a random direction of its own.
type madeUpModel struct {
	own map[history.Setting]float64
	// server and control have the values that differ from the model's.
	server, control map[history.Setting]float64
	// noise is the server's rounding, where the control's is 0.1.
	noise float64
	// overlap is the share of the RoPE base's direction that the RoPE scale has too.
	overlap float64
	// tipping is how far any change at all moves the logprobs, as near ties between experts do.
	tipping float64
	// claims is how many logprobs the server gives for each position.
	claims, promptTokens int
	// drafted, unless it is 0, leaves all but one in so many replies without logprobs.
	drafted int
	// meanSquare, unless it is 0, is that of embeddings so small that the epsilon moves the logprobs along a curve.
	meanSquare float64
}

// reaches are in nats for a unit of each setting's logarithm, or of the epsilon itself.
var reaches = map[history.Setting]float64{history.RopeBase: 0.2, history.RopeScale: 1.5, history.NormEpsilon: 70, history.AttentionScale: 2, history.ResidualScale: 10}

func fixedDraw(key ...any) float64 {
	return rand.New(rand.NewPCG(crc64.Checksum(fmt.Appendln(nil, key...), crc64.MakeTable(crc64.ISO)), 0)).NormFloat64()
}

func (m madeUpModel) logprob(place [3]int, values map[history.Setting]float64) float32 {
	logprob := -0.5 - 1.2*float64(place[2])
	for setting, value := range values {
		change, direction := math.Log(value/m.own[setting]), fixedDraw(setting, place)
		switch setting {
		case history.NormEpsilon:
			if change = value - m.own[setting]; m.meanSquare > 0 {
				change = -3e-3 * (math.Sqrt((m.meanSquare+m.own[setting])/(m.meanSquare+value)) - 1)
			}
		case history.RopeScale:
			direction = math.Sqrt(1-m.overlap*m.overlap)*direction + m.overlap*fixedDraw(history.RopeBase, place)
		case history.LogitScale:
			logprob += (value - 1) * -1.2 * float64(place[2])
		}
		logprob += reaches[setting] * change * direction
	}
	if values != nil {
		logprob += m.tipping * fixedDraw("tie", place)
	}
	return float32(logprob)
}

func (m madeUpModel) replay(exchange int) *history.Replay {
	replay := &history.Replay{Exchange: exchange, Complete: true, PromptTokens: m.promptTokens}
	for i := range 40 {
		var position history.Position
		for j := range 5 {
			place := [3]int{exchange, i, j}
			scored := history.Scored{Token: token(fmt.Sprint(j)), Logprob: m.logprob(place, nil), Control: m.logprob(place, m.control) + float32(0.1*fixedDraw("control", place))}
			if position.Top = append(position.Top, scored); j < m.claims && exchange%max(1, m.drafted) == 0 {
				position.Claims = append(position.Claims, history.Claim{Scored: scored, Claimed: m.logprob(place, m.server) + float32(m.noise*fixedDraw("server", place))})
			}
		}
		position.Emitted = position.Top[0]
		replay.Positions = append(replay.Positions, position)
	}
	return replay
}

// judged plays the runner, and also counts the nudges that it made.
func (m madeUpModel) judged() (_ oracles.Result, nudges int) {
	for prompts := 16; ; prompts++ {
		if result, needs, nudges := m.judgedOn(prompts); !needs.Round {
			return result, nudges
		}
	}
}

func (m madeUpModel) judgedOn(prompts int) (_ oracles.Result, _ oracles.Needs, nudges int) {
	s := owls(prompts, func(int) []history.Position { return nil })
	s.reference.RopeBase, s.reference.NormEpsilon = m.own[history.RopeBase], m.own[history.NormEpsilon]
	c := s.record("fidelity")
	for _, sample := range c.Samples {
		sample.Replay = m.replay(sample.Number)
	}
	for {
		results, needs := oracles.Judge(c, nil)
		if !needs.FromReference() {
			return results[0], needs, nudges
		}
		Expect(needs.Nudges).NotTo(BeEmpty())
		for i, nudge := range needs.Nudges {
			Expect(needs.Nudges[:i]).NotTo(ContainElement(nudge))
			nudge.Logprobs = times(40, func(i int) []float32 {
				return times(m.claims, func(j int) float32 {
					return m.logprob([3]int{nudge.Exchange, i, j}, map[history.Setting]float64{nudge.Setting: nudge.Value})
				})
			})
			Expect(c.Add(history.Event{Nudge: &nudge})).To(Succeed())
		}
		nudges += len(needs.Nudges)
	}
}

var _ = Describe("The direction of fidelity's logprobs", func() {
	type values = map[history.Setting]float64
	var m madeUpModel
	BeforeEach(func() {
		m = madeUpModel{noise: 0.1, claims: 5, promptTokens: 31, own: values{
			history.RopeBase: 1e5, history.RopeScale: 1, history.NormEpsilon: 1e-5, history.AttentionScale: 1, history.ResidualScale: 1, history.LogitScale: 1,
		}}
	})
	with := func(server values) oracles.Result {
		m.server = server
		result, _ := m.judged()
		return result
	}
	passes := haveVerdict(oracles.Pass, "within noise")

	DescribeTable("names a setting whose effect is half of rounding's, and passes a tenth", func(setting history.Setting, slight, wrong float64, words string) {
		Expect(with(values{setting: slight})).To(And(passes, HaveField("Figures", HaveKey("direction_prompts"))))
		result := with(values{setting: wrong})
		Expect(result).To(haveVerdict(oracles.Fail, "in one direction; the logprobs follow "+words))
		Expect(result.Summary).To(And(HaveSuffix("so look at the forward pass"), Not(ContainSubstring(" and ")), Not(ContainSubstring("or else"))))
		Expect(result.Figures).To(HaveKeyWithValue(string(setting), BeNumerically("~", wrong, 0.15*math.Abs(wrong-m.own[setting]))))
		Expect(factsOf(result)).To(ContainSubstring("standard errors"))
	},
		Entry("the RoPE base", history.RopeBase, 1.05e5, 1.3e5, "a RoPE base of about 1"),
		Entry("the RoPE scale", history.RopeScale, 0.994, 0.967, "RoPE positions about 0.9"),
		Entry("the epsilon", history.NormEpsilon, 1.5e-4, 7e-4, "a norm epsilon of about 0.000"),
		Entry("the attention scale", history.AttentionScale, 1.005, 1.025, "an attention scale about 1.0"),
		Entry("the logit scale", history.LogitScale, 0.995, 0.97, "a logit scale about 0.9"),
	)

	It("passes a scale that is only rounded to bfloat16, however plainly that shows", func() {
		Expect(with(values{history.ResidualScale: 1.004})).To(passes)
		Expect(with(values{history.ResidualScale: 1.012})).To(haveVerdict(oracles.Fail, "a residual scale about 1.01 times"))
	})

	It("passes a lean that the control has too, or that it alone has", func() {
		m.control = values{history.AttentionScale: 0.975}
		Expect(with(values{history.AttentionScale: 0.975})).To(passes)
		Expect(with(nil)).To(passes)
		Expect(with(values{history.AttentionScale: 1.025})).To(haveVerdict(oracles.Fail, "attention scale"))
	})

	It("passes what any change does, such as flipping an expert", func() {
		m.tipping, m.control = 0.045, values{}
		Expect(with(values{})).To(passes)
		Expect(with(values{history.RopeBase: 1.6e5})).To(haveVerdict(oracles.Fail, "RoPE base"))
	})

	It("tells overlapping directions apart, and says so if it cannot", func() {
		m.overlap = 0.8
		Expect(with(values{history.RopeScale: 1.05}).Summary).To(And(ContainSubstring("RoPE positions"), Not(ContainSubstring("base"))))
		Expect(with(values{history.RopeBase: 1.4e5}).Summary).To(And(ContainSubstring("RoPE base"), Not(ContainSubstring("positions"))))
		m.overlap = 0.999
		Expect(with(values{history.RopeBase: 1.4e5}).Summary).To(And(ContainSubstring("RoPE base"), ContainSubstring(", or else "), ContainSubstring("positions")))
	})

	It("names two wrong settings", func() {
		Expect(with(values{history.RopeScale: 0.96, history.AttentionScale: 1.03}).Figures).To(And(HaveKey("rope_scale"), HaveKey("attention_scale"), Not(HaveKey("rope_base"))))
	})

	It("names the setting behind replies that are far off, and none for mere noise", func() {
		Expect(with(values{history.RopeBase: 1e4})).To(And(haveVerdict(oracles.Fail, "4 of 4 prompts stray from the reference; the logprobs follow a RoPE base"),
			HaveField("Figures", HaveKeyWithValue("rope_base", BeNumerically("~", 1e4, 1e3)))))
		m.noise = 0.5
		Expect(with(values{history.RopeBase: 5e4})).To(haveVerdict(oracles.Fail, "singles out no stage"))
	})

	It("estimates a smaller epsilon where embeddings are small, and names none that would be negative", func() {
		Expect(with(values{history.NormEpsilon: -7e-4})).To(passes)
		m.meanSquare = 1e-5
		Expect(with(values{history.NormEpsilon: 1e-6}).Figures).To(HaveKeyWithValue("norm_epsilon", BeNumerically("~", 1e-6, 7e-7)))
	})

	It("waits for more replies if some have no logprobs, as drafted ones may not", func() {
		m.drafted = 3
		Expect(with(values{history.RopeBase: 1.4e5})).To(And(haveVerdict(oracles.Fail, "12 prompts stray"), HaveField("Figures", HaveKeyWithValue("prompts", 36.0))))
	})

	It("costs a healthy server about a nudge for each reply", func() {
		_, nudges := m.judged()
		Expect(nudges).To(And(BeNumerically(">=", 10), BeNumerically("<=", 22)))
	})

	DescribeTable("costs no nudge", func(change func(), tested bool, why string) {
		m.server = values{history.RopeBase: 1.3e5}
		change()
		result, nudges := m.judged()
		Expect(result).To(passes)
		Expect(nudges).To(BeZero())
		Expect(result.Figures["direction_prompts"] > 0).To(Equal(tested))
		Expect(result.Notes[1:]).To(map[bool]OmegaMatcher{true: BeEmpty(), false: ConsistOf(ContainSubstring("RoPE base, passes, since " + why))}[why == ""])
	},
		Entry("if the server hardly rounds", func() { m.server, m.noise = nil, 0.01 }, true, ""),
		Entry("in long prompts", func() { m.promptTokens = 2000 }, false, "the prompts have over 400 tokens"),
		Entry("with one logprob a position", func() { m.claims = 1 }, false, "too few tokens have"),
		Entry("with none", func() { m.claims = 0 }, false, "too few tokens have"),
		Entry("if few replies have any", func() { m.drafted = 8 }, false, "too few tokens have"),
		Entry("in a run that was stored without the model's settings", func() { m.own[history.NormEpsilon] = 0 }, false, ""),
	)
})
