package dialect_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

func TestDialect(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "dialect")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// read parses a reply whole and one character at a time, which must agree.
func read(d *dialect.Dialect, schemas map[string]string, text string) parse.Delta {
	GinkgoHelper()
	var replies [2]parse.Delta
	for i, pieces := range [][]string{{text}, strings.Split(text, "")} {
		parser := parse.New(parse.Options{Format: parse.Format{Dialect: d, Calls: true, Reasoning: true}, Schemas: schemas})
		for _, piece := range pieces {
			replies[i].Append(parser.Add(piece))
		}
		replies[i].Append(parser.End())
	}
	Expect(replies[1]).To(Equal(replies[0]), "%q", text)
	return replies[0]
}

// inText has what ends a string in each dialect, and texts that could pass for another type.
var inText = []string{
	`"`, "\n</parameter>", "</parameter>", "</arg_value>", `<|"|>`, "]<]minimax[>[", "</｜DSML｜parameter>", "</｜DSML｜ parameter>",
	"<|close|>argument<|sep|>", "</tool_call>", "1", "null", "True", "[]", "\n", " ", "é", ",", ":", ">",
}

// draw writes a text of a grammar at random.
func draw(rule grammar.Rule, random *rand.Rand) string {
	var text []byte
	order := random.Perm(256)
	for state := grammar.Start(rule); !state.Complete() || random.IntN(2) == 0; {
		piece := []byte(inText[random.IntN(len(inText))])
		free := state.Step('q').Alive() && state.Step('Z').Alive()
		if free && random.IntN(2) == 0 && !state.Step('~').Alive() {
			piece = []byte{"/}"[random.IntN(2)]} // Keys of any name would seldom let an object end.
		}
		if !free || !state.Read(piece).Alive() {
			random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
			i := slices.IndexFunc(order, func(b int) bool { return state.Step(byte(b)).Alive() })
			if i < 0 {
				Expect(state.Complete()).To(BeTrue(), "%q is a dead end", text)
				break
			}
			piece = []byte{byte(order[i])}
		}
		text, state = append(text, piece...), state.Read(piece)
		Expect(len(text)).To(BeNumerically("<", 20_000), "%q", text[:min(len(text), 500)])
	}
	return string(text)
}

const draws = 30

var schemas = map[string]string{
	"get": `{"properties": {}}`,
	"get_all": `{"properties": {"s": {"type": "string"}, "s2": {"type": "string", "minLength": 1, "maxLength": 2},
		"n": {"type": "integer", "minimum": 1, "maximum": 30}, "b": {"type": "boolean"}}, "required": ["s", "s2", "b"]}`,
	"a.b-c:1": `{"properties": {"e": {"enum": ["", "1", 2, null, false, ["1"], {"k": "2", "z": null}]}, "a:b c&": {"type": ["string", "null"], "maxLength": 3}},
		"required": ["e", "a:b c&"]}`,
	"tree": `{"properties": {"id": {"type": ["integer", "null"], "minimum": 0, "maximum": 9},
		"kids": {"type": "array", "items": {"$ref": "#"}, "maxItems": 1}, "tags": {"items": {"type": "string"}, "maxItems": 2}}, "required": ["id"]}`,
	"either": `{"anyOf": [{"properties": {"k": {"const": "a"}, "v": {"const": 1}}, "required": ["k", "v"]},
		{"properties": {"k": {"const": "b"}, "v": {"const": "1"}}, "required": ["k", "v"]}]}`,
	"open": `{"properties": {"any": {}}, "additionalProperties": {"type": "boolean"}, "required": ["any"]}`,
}

var _ = Describe("Every dialect", func() {
	for i, d := range dialect.All {
		It(fmt.Sprintf("reads all that its grammar allows, as calls that fit their schema: %d, %s", i, d.Name), func() {
			var tools []dialect.Tool
			validators := map[string]*jsonschema.Schema{}
			for name, parameters := range schemas {
				tools = append(tools, dialect.Tool{Name: name, Arguments: must(new(schema.Compiler).Arguments(parameters))})
				compiler := jsonschema.NewCompiler()
				Expect(compiler.AddResource("tool.json", must(jsonschema.UnmarshalJSON(strings.NewReader(parameters))))).To(Succeed())
				validators[name] = compiler.MustCompile("tool.json")
			}
			random := rand.New(rand.NewPCG(1, 2))
			for i := range draws {
				several := i%4 == 0
				text := draw(d.Grammar(tools, several), random)
				reply := read(d, schemas, text)
				Expect(reply.Content).To(BeEmpty(), "%q", text)
				Expect(len(reply.Calls) == 1 || several && len(reply.Calls) > 1).To(BeTrue(), "%q", text)
				for _, call := range reply.Calls {
					Expect(validators[call.Name].Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(call.Arguments))))).To(Succeed(), "%s from %q", call.Arguments, text)
				}
			}
		})

		It(fmt.Sprintf("reads any jumble of its markup alike however it is divided: %d, %s", i, d.Name), func() {
			random := rand.New(rand.NewPCG(3, 4))
			tools := []dialect.Tool{{Name: "get_all", Arguments: must(new(schema.Compiler).Arguments(schemas["get_all"]))}}
			call := draw(d.Grammar(tools, false), random)
			pieces := slices.Concat(d.Tags, d.Frames, d.Openings, []string{call, call, d.Think.Open, d.Think.Close, d.Section.Close, d.Response.Open, d.Response.Close, "\n", "a"})
			for range 5 * draws {
				var text string
				for range random.IntN(6) {
					piece := []rune(pieces[random.IntN(len(pieces))])
					text += string(piece[:min(len(piece), random.IntN(3*len(piece)+1))])
				}
				for _, call := range read(d, schemas, text).Calls {
					Expect(json.Valid([]byte(call.Arguments))).To(BeTrue(), "%q", text)
				}
			}
		})
	}
})
