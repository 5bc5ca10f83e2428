package engine_test

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/script"
	"github.com/inferdiff/inferdiff/reference-engine/puppet"
)

func exportPuppet(ctx context.Context, model, template string) string {
	GinkgoHelper()
	text, err := checkpoint.OpenText(ctx, model)
	Expect(err).NotTo(HaveOccurred())
	made, err := puppet.New(ctx, text, template)
	Expect(err).NotTo(HaveOccurred())
	folder := GinkgoT().TempDir()
	Expect(made.Export(folder)).To(Succeed())
	return folder
}

func ids(list gjson.Result) (found []int) {
	GinkgoHelper()
	Expect(json.Unmarshal([]byte(list.Raw), &found)).To(Succeed())
	return found
}

// puppeteer scripts a running puppet with random tokens.
type puppeteer struct {
	*engine.Server
	random       *rand.Rand
	sayable, end int
}

func newPuppeteer(options engine.Options) puppeteer {
	server := start(options)
	settings := ask(server, "/inferdiff/model", nil).Get("puppet")
	return puppeteer{server, rand.New(rand.NewPCG(1, 2)), int(settings.Get("sayable_tokens").Int()), int(settings.Get("end_token").Int())}
}

// draw often gives the first token, the last, and the end of the turn.
func (p puppeteer) draw(count int) []int {
	drawn := make([]int, count)
	for i := range drawn {
		drawn[i] = []int{0, p.sayable - 1, p.end, p.random.IntN(p.sayable)}[min(3, p.random.IntN(30))]
	}
	return drawn
}

// prompt returns a script's tokens, and then a random suffix.
func (p puppeteer) prompt(reply []int, suffix int) []int {
	text := ask(p.Server, "/inferdiff/script", object{"reply": reply, "suffix": suffix}).Get("script").Str
	return append(ids(ask(p.Server, "/inferdiff/tokenize", object{"text": text}).Get("tokens")), p.draw(suffix)...)
}

// expectSays wants each token and then the end to be all but certain, with an F16 cache and in bfloat16.
func (p puppeteer) expectSays(prompt, reply []int) {
	GinkgoHelper()
	positions := ask(p.Server, "/inferdiff/score", object{
		"prompt": prompt, "tokens": append(slices.Clone(reply), p.end), "top": 0, "kv": "f16", "control": "bf16",
	}).Get("positions").Array()
	Expect(positions).To(HaveLen(len(reply) + 1))
	for i, position := range positions {
		Expect(position.Get("token.[logprob,control]").Value()).To(And(HaveLen(2), HaveEach(BeNumerically(">", -1e-6))), "token %d of %d", i, len(reply))
	}
}

func scripted(server *engine.Server, request, script object) gjson.Result {
	GinkgoHelper()
	script["request"] = request
	messages := request["messages"].([]object)
	last := messages[len(messages)-1]
	last["content"] = last["content"].(string) + ask(server, "/inferdiff/script", script).Get("script").Str
	return ask(server, "/v1/chat/completions", request)
}

func question() object { return object{"messages": []object{{"role": "user", "content": "Say: "}}} }

var _ = Describe("A puppet", func() {
	It("says any tokens, in each length of row and at its bounds", func() {
		p := newPuppeteer(engine.Options{Weights: puppet.Name})
		shorter := 0
		for _, row := range script.Rows[:3] {
			for _, total := range []int{shorter, row - 1, shorter + p.random.IntN(row-shorter)} {
				for _, suffix := range []int{0, total, p.random.IntN(total + 1)} {
					reply := p.draw(total - suffix)
					prompt := p.prompt(reply, suffix)
					Expect(prompt).To(HaveLen(2 * row))
					p.expectSays(append(p.draw(p.random.IntN(50)), prompt...), reply)
				}
			}
			shorter = row
		}
	})

	It("says as many as a script holds", func() {
		p := newPuppeteer(engine.Options{Weights: puppet.Name})
		reply := p.draw(4600)
		p.expectSays(p.prompt(reply, 7), reply)
	})

	It("follows the last script where earlier ones are due too, and at the end of its context", func() {
		p := newPuppeteer(engine.Options{Weights: puppet.Name})
		prompt := p.draw(53_000)
		for _, length := range []int{4000, 1000, 200} {
			prompt = append(prompt, p.prompt(p.draw(length), 5)...)
		}
		reply := p.draw(50)
		p.expectSays(append(prompt, p.prompt(reply, 5)...), reply)
	})

	It("ends its turn at once with no script, or one that has been said", func() {
		p := newPuppeteer(engine.Options{Weights: puppet.Name})
		for length := range 20 {
			p.expectSays(p.draw(1+length*length), nil)
			p.expectSays(append(p.prompt(p.draw(50), 5), p.draw(50+7*length)...), nil)
		}
	})

	DescribeTable("says text, with the words of scripts in it", func(options engine.Options) {
		options.Weights = puppet.Name
		text := strings.Repeat("  你好 🦄 "+script.Word(0, 1)+"\n", 8) + "."
		Expect(content(scripted(start(options), question(), object{"reply": text}))).To(Equal(text))
	},
		Entry("plainly", engine.Options{}),
		Entry("under speculation", engine.Options{NGram: true, DraftTree: 8}),
	)

	It("takes its script in a tool's result, and says a call, and no more than its turn", func() {
		call := object{"id": "1", "type": "function", "function": object{"name": "f", "arguments": "{}"}}
		reply := scripted(start(engine.Options{Weights: puppet.Name}), object{
			"tools": []object{{"type": "function", "function": object{"name": "f"}}},
			"messages": []object{
				{"role": "user", "content": "Go."}, {"role": "assistant", "tool_calls": []object{call}}, {"role": "tool", "tool_call_id": "1", "content": ""},
			},
		}, object{"reply": "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": \" b\"}}\n</tool_call><|im_end|>user"})
		Expect(reply.Get("choices.0.[finish_reason,message.content,message.tool_calls.#.function.arguments]").Raw).To(MatchJSON(`["tool_calls", null, ["{\"a\": \" b\"}"]]`))
	})

	It("counts the suffix", func() {
		server, lengths := start(engine.Options{Weights: puppet.Name}), map[int]bool{}
		letters := ask(server, "/inferdiff/script", object{"count": 40}).Get("letters").Str
		for _, effort := range []string{"none", "high"} {
			request := object{"reasoning_effort": effort, "messages": []object{{"role": "user", "content": []object{{"type": "text", "text": "Hi"}}}}}
			suffix := int(ask(server, "/inferdiff/script", object{"request": request, "reply": ""}).Get("suffix").Int())
			request["messages"], lengths[suffix] = question()["messages"], true
			Expect(content(scripted(server, request, object{"count": 40}))).To(Equal(letters[suffix:]))
		}
		Expect(lengths).To(HaveLen(2))
	})

	DescribeTable("is refused a script", func(weights string, body object, message string) {
		status, reply := call(start(engine.Options{Weights: weights}).URL()+"/inferdiff/script", body)
		Expect(status).To(Equal(http.StatusBadRequest))
		Expect(reply.Get("error.message").Str).To(ContainSubstring(message))
	},
		Entry("if it is none", canary.Name, object{"reply": "a", "suffix": 0}, "no puppet"),
		Entry("of no reply", puppet.Name, object{"suffix": 0}, "reply is required"),
		Entry("for no place", puppet.Name, object{"reply": "a"}, "request is required"),
		Entry("of a script's word", puppet.Name, object{"reply": []int{2048}, "suffix": 0}, "from 0 to 2047"),
		Entry("that is too long", puppet.Name, object{"reply": make([]int, 4601), "suffix": 7}, "holds only 4600"),
	)

	It("is refused if it has another version", func(ctx context.Context) {
		config := filepath.Join(exportPuppet(ctx, canary.Name, ""), "config.json")
		text, err := os.ReadFile(config)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(config, []byte(strings.Replace(string(text), `"version": 1`, `"version": 99`, 1)), 0o600)).To(Succeed())
		Expect(engine.Start(ctx, engine.Options{Weights: filepath.Dir(config)})).Error().To(MatchError(ContainSubstring("version 99")))
	})

	DescribeTable("is the same as a folder and as GGUF", func(ctx context.Context, asset, model string) {
		if asset != "" {
			model = filepath.Join(testassets.Need(asset), model)
		}
		template, err := os.ReadFile("canary/trainer/template.jinja")
		Expect(err).NotTo(HaveOccurred())
		folder := exportPuppet(ctx, model, string(template))
		const text = "It's 1234,\n\n    é \t 你好🦄 हिन्दी<tool_call> <b>x</b>  "
		var seen []string
		for _, weights := range []string{folder, filepath.Join(folder, puppet.GGUFPath)} {
			p := newPuppeteer(engine.Options{Weights: weights})
			reply := p.draw(50)
			p.expectSays(p.prompt(reply, 5), reply)
			seen = append(seen, ask(p.Server, "/inferdiff/render", object{"messages": []object{{"role": "user", "content": text}}}).Raw)
			Expect(content(scripted(p.Server, question(), object{"reply": "a " + text + "."}))).To(Equal("a " + text + "."))
		}
		Expect(seen[1]).To(Equal(seen[0]))
	},
		Entry("on the canary's tokenizer", "", canary.Name),
		Entry("on its own", "", puppet.Name),
		Entry("on SentencePiece's", "", "internal/tokenizer/testdata/llama2.gguf"),
		Entry("on Granite's", Label("nightly"), "models/granite-4.0-350m", ""),
		Entry("on Qwen3.5's", Label("nightly"), "llama-models", "ggml-vocab-qwen35.gguf"),
		Entry("on Gemma 4's", Label("nightly"), "llama-models", "ggml-vocab-gemma-4.gguf"),
	)
})
