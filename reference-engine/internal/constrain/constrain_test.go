package constrain_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/reference-engine/internal/constrain"
	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

func TestConstrain(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "constrain")
}

// vocabulary begins with these special tokens.
type vocabulary []string

const stop, hidden, added = 0, 1, 2

func (v vocabulary) Bytes(id int32) []byte { return []byte(v[id]) }
func (vocabulary) Hidden(id int32) bool    { return id <= hidden }
func (vocabulary) StopTokens() []int32     { return []int32{stop} }

// newVocabulary has every byte, and count words made of up to four of the pieces.
func newVocabulary(count int, pieces ...string) vocabulary {
	v, random := vocabulary{"<end>", "<s>", "<think>"}, rand.New(rand.NewPCG(1, 2))
	for b := range 256 {
		v = append(v, string([]byte{byte(b)}))
	}
	for range count {
		word := ""
		for range 1 + random.IntN(4) {
			word += pieces[random.IntN(len(pieces))]
		}
		v = append(v, word)
	}
	return v
}

func (v vocabulary) guide(rules constrain.Rules, markup parse.Options) *constrain.Guide {
	return constrain.New(constrain.Options{Rules: rules, Markup: markup, Vocabulary: v, Index: func() *constrain.Index {
		return constrain.NewIndex(v, len(v), func(id int32) bool { return id <= added })
	}})
}

// allowed returns the tokens that are left to a model that favours one.
func (v vocabulary) allowed(guide *constrain.Guide, favourite int32) (ids []int32) {
	logits := make([]float32, len(v))
	logits[favourite] = 1
	for id, logit := range guide.Mask(logits) {
		if !math.IsInf(float64(logit), -1) {
			ids = append(ids, int32(id))
		}
	}
	return ids
}

func (v vocabulary) id(text string) int32 { return int32(slices.Index(v, text)) }

func (v vocabulary) write(guide *constrain.Guide, text string) {
	for i := range len(text) {
		guide.Add(v.id(text[i : i+1]))
	}
}

func compile(text string) grammar.Rule {
	rule, err := new(schema.Compiler).Reply(text)
	if err != nil {
		panic(err)
	}
	return rule
}

var _ = Describe("A guide", func() {
	words := newVocabulary(300, `"`, `"`, "a", "bc", "é", "\xc3", "\xa9", `\`, "<", " ", "{", "}", "[", "]", ":", ",", "1", "\n")

	It("allows exactly the tokens whose bytes the grammar does", func() {
		rules := []grammar.Rule{
			compile(`{"type":"object"}`),
			compile(`{"items":{"anyOf":[{"maxLength":3},{"enum":["abcabc"]},{"minLength":5,"maxLength":6}]},"minItems":3}`),
			grammar.Sequence{grammar.Raw{Min: 2, Max: grammar.Unlimited, Without: "]<a"}, grammar.Literal("]<a")},
			grammar.Sequence{grammar.Raw{Max: 3, Without: "]<a"}, grammar.Literal("]<a")},
		}
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			rule := rapid.SampledFrom(rules).Draw(t, "rule")
			guide, state := words.guide(constrain.Rules{JSON: rule}, parse.Options{}), grammar.Start(grammar.Sequence{grammar.Space, rule})
			for step := 0; step < 8 && !state.Complete(); step++ {
				var want []int32
				for id := int32(added); int(id) < len(words); id++ {
					if state.Read(words.Bytes(id)).Alive() && (id > added || !state.InString()) {
						want = append(want, id)
					}
				}
				NewWithT(t).Expect(words.allowed(guide, hidden)).To(Equal(want))
				id := want[len(want)-1-rapid.IntRange(0, len(want)-1).Draw(t, "token")]
				guide.Add(id)
				state = state.Read(words.Bytes(id))
			}
		})
	})

	It("allows hidden tokens in reasoning, and the stop token only at the end", func() {
		guide := words.guide(constrain.Rules{JSON: compile(`{"const":1}`)}, parse.Options{Format: parse.Format{Dialect: dialect.Hermes, Reasoning: true}})
		Expect(words.allowed(guide, stop)).To(And(ContainElements(int32(added), words.id("1")), Not(ContainElement(BeNumerically("<=", hidden)))))
		guide.Add(added)
		words.write(guide, "a")
		Expect(words.allowed(guide, stop)).To(HaveLen(len(words) - 1))
		words.write(guide, "<</think>\n\n1")
		Expect(words.allowed(guide, hidden)).To(Equal([]int32{stop}))
	})

	It("closes what is open once the model tries to stop inside a string", func() {
		guide := words.guide(constrain.Rules{JSON: compile(`true`)}, parse.Options{})
		words.write(guide, `{"a":["b`)
		favourite := int32(stop)
		for _, closer := range []string{`"`, "]", "}", "<end>"} {
			Expect(words.allowed(guide, favourite)).To(Equal([]int32{words.id(closer)}))
			guide.Add(words.id(closer))
			favourite = words.id(",")
		}
	})

	It("reports a text that the vocabulary cannot spell", func() {
		few := vocabulary{"<end>", "<s>", "<think>", "1"}
		guide := few.guide(constrain.Rules{JSON: compile(`{"const":12}`)}, parse.Options{})
		few.write(guide, "1")
		Expect(guide.Err()).To(Succeed())
		few.allowed(guide, stop)
		Expect(guide.Err()).To(MatchError(constrain.ErrUnspellable))
	})
})

func BenchmarkMask(b *testing.B) {
	pieces := strings.Fields(`" < é`)
	for i := range 26 * 26 {
		pieces = append(pieces, string([]byte{'a' + byte(i/26), 'a' + byte(i%26)}))
	}
	words := newVocabulary(150_000, pieces...)
	logits := make([]float32, len(words))
	logits[hidden] = 1
	rule := compile(`{"properties":{"a":{"maxLength":5},"b":{"maximum":99}},"additionalProperties":true}`)
	for name, text := range map[string]string{
		"reasoning": "<think>a", "partial-tag": "<think><", "key": `{"`, "string": `{"c":"`, "short-string": `{"a":"`, "number": `{"b":1`,
	} {
		guide := words.guide(constrain.Rules{JSON: rule}, parse.Options{Format: parse.Format{Dialect: dialect.Hermes, Reasoning: true}})
		words.write(guide, text)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				guide.Mask(logits)
			}
		})
	}
}
