package dialect_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
)

func TestDialect(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "dialect")
}

// read parses a reply one character at a time.
func read(options parse.Options, text string) (all parse.Delta) {
	parser := parse.New(options)
	for _, character := range text {
		all.Append(parser.Add(string(character)))
	}
	all.Append(parser.End())
	return all
}

// draw writes a text of a grammar. It goes on at random for some bytes, and then stops as soon as it may.
func draw(rule grammar.Rule, pick func(n int) int, atLeast int) string {
	var text []byte
	for state := grammar.Start(rule); len(text) < atLeast || !state.Complete(); state = state.Step(text[len(text)-1]) {
		var next []byte
		for b := range byte(128) {
			if state.Step(b).Alive() {
				next = append(next, b)
			}
		}
		if next == nil {
			break
		}
		text = append(text, next[pick(len(next))])
	}
	return string(text)
}

var _ = Describe("Every dialect", func() {
	for _, d := range dialect.All {
		It("reads all that its grammar allows, and nothing is left over: "+d.Name, func() {
			tools := []dialect.Tool{{Name: "get", Arguments: grammar.Literal(`{}`)}, {Name: "get_all", Arguments: grammar.Literal(`{"a":1}`)}}
			random := rand.New(rand.NewPCG(1, 2))
			for i := range 40 {
				several := i%2 == 1
				text := draw(d.Grammar(tools, several), random.IntN, 300)
				reply := read(parse.Options{Format: parse.Format{Dialect: d, Calls: true}}, text)
				Expect(reply.Content).To(BeEmpty(), "%q", text)
				Expect(reply.Calls).To(HaveEach(Or(
					And(HaveField("Name", "get"), HaveField("Arguments", `{}`)),
					And(HaveField("Name", "get_all"), HaveField("Arguments", `{"a":1}`)),
				)), "%q", text)
				Expect(several || len(reply.Calls) == 1).To(BeTrue(), "%q", text)
			}
		})

		It("has tags that a grammar can rule out: "+d.Name, func() {
			for _, tag := range append(slices.Clone(d.Tags), d.Think.Open, d.Think.Close) {
				Expect(grammar.Plain([]byte(tag[:1]))).To(BeFalse(), tag)
			}
			Expect(slices.Contains(d.Tags, d.Open) || d.Open == "" && d.Openings != nil).To(BeTrue())
		})
	}
})

var _ = Describe("A dialect with channels, and with values that only a schema gives a type", func() {
	d := &dialect.Dialect{
		Think:        dialect.Block{Open: "<channel>thought<text>", Close: "<end>"},
		AnswerHeader: "<channel>final<text>",
		Open:         "<call ",
		Read: func(s *dialect.Scanner) []dialect.Call {
			s.Expect("<call ")
			call := dialect.Call{Name: s.Until(">"), Arguments: "{}"}
			for s.Expect(">"); s.Accept("<value "); s.Expect("</value>") {
				key := s.Until(">")
				s.Expect(">")
				var value any = s.Until("</value>")
				if gjson.Get(s.Schemas[call.Name], "properties."+key+".type").Str != "string" {
					value = json.RawMessage(strings.TrimSpace(value.(string)))
				}
				call.Arguments, _ = sjson.Set(call.Arguments, key, value)
			}
			s.Expect("</call>")
			return []dialect.Call{call}
		},
	}
	options := parse.Options{
		Format:  parse.Format{Dialect: d, Calls: true, Reasoning: true},
		Schemas: map[string]string{"f": `{"properties":{"zip":{"type":"string"},"days":{"type":"integer"}}}`},
	}

	It("needs no change to the parser", func() {
		Expect(read(options, "<channel>thought<text>So<end><channel>final<text>Yes")).To(Equal(parse.Delta{Reasoning: "So", Content: "Yes"}))
		Expect(read(options, "<channel>final<text><call f><value zip>7</value><value days>7</value></call>")).
			To(Equal(parse.Delta{Calls: []parse.Call{{Name: "f", Arguments: `{"zip":"7","days":7}`}}}))
	})
})
