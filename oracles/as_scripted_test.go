package oracles_test

import (
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// puppetFamily writes a turn with reasoning, content and a call whose one argument is given as JSON.
type puppetFamily struct {
	name, think, unthink, end string
	call                      func(value string) string
}

var puppetFamilies = []puppetFamily{
	{"Hermes", "<think>", "</think>", "<|im_end|>", func(value string) string {
		return `<tool_call>{"name": "store", "arguments": {"value": ` + value + `}}</tool_call>`
	}},
	{"MiniMax", "", "</think>", "[e~[", func(value string) string {
		return `<minimax:tool_call><invoke name="store"><parameter name="value">` + gjson.Parse(value).String() + `</parameter></invoke></minimax:tool_call>`
	}},
}

// says returns a turn that comes back rightly. Each byte is a token, with itself as the id.
func (f puppetFamily) says(schema, value string) turn {
	t := turn{reasoning: "Red blue.", content: "One two.", request: object{"max_tokens": 500}}
	script := &history.Script{Request: history.Bytes(`{}`), Turn: history.Turn{Reasoning: t.reasoning, Content: t.content}, ReasoningAt: len(f.think)}
	text := f.think + t.reasoning + f.unthink
	script.ContentAt, text = len(text), text+t.content
	if value != "" {
		text, script.Turn.Calls = text+f.call(value), []history.Call{{Name: "store", Arguments: `{"value":` + value + `}`}}
		parameters := json.RawMessage(`{"type":"object","properties":{"value":` + schema + `},"required":["value"]}`)
		t.request["tools"] = []object{{"type": "function", "function": object{"name": "store", "parameters": parameters}}}
		t = t.storing(value)
	}
	for _, b := range []byte(text) {
		script.IDs, script.Sizes = append(script.IDs, int32(b)), append(script.Sizes, 1)
	}
	script.Text, script.IDs, script.Sizes = history.Bytes(text+f.end), append(script.IDs, 256), append(script.Sizes, len(f.end))
	t.script = script
	return t
}

func (t turn) storing(value string) turn {
	function := object{"name": "store", "arguments": `{"value": ` + value + `}`}
	t.finish, t.message = "tool_calls", object{"tool_calls": []object{{"index": 0, "id": "a", "function": function}}}
	return t
}

func (t turn) showing(reasoning, content, finish string) turn {
	t.reasoning, t.content, t.finish, t.message = reasoning, content, finish, nil
	return t
}

func (t turn) scripted(change func(*history.Script)) turn {
	t.script = new(*t.script)
	change(t.script)
	return t
}

var _ = Describe("as-scripted", func() {
	const check, text = "as-scripted", `{"type":"string"}`
	for _, f := range puppetFamilies {
		pair := func(name string, accepted, rejected turn, summary string) {
			twins(f.name+" "+name, check, func() story { return alone(accepted) }, func() story { return alone(rejected) }, summary)
		}
		plain, code := f.says("", ""), f.says(text, `"  x\n"`)
		pair("lets a server trim texts, and not values", code.showing("\nRed blue.\n", "One two.\n", "").storing(`"  x\n"`), code.storing(`" x\n"`), `"  x\n" comes back as " x\n"`)
		pair("keeps each text to its channel", plain, plain.showing("", "Red blue.One two.", "stop"), "the reasoning is changed")
		pair("wants a call parsed", code, code.showing("Red blue.", "One two."+f.call(`"  x\n"`), "stop"), "a call is not parsed")
		long := f.says(`{"type":"number"}`, "9007199254740993")
		pair("keeps every digit of an integer", long.storing("9007199254740993.0"), long.storing("9007199254740992"), "a number is changed")

		asText := func(s *history.Script) { s.Alike = []history.Reading{{Path: []string{"value"}, Value: "null"}} }
		pair("takes a value that is written alike only if it fits the schema",
			f.says(`{"type":["string","null"]}`, `"null"`).scripted(asText).storing("null"), f.says(text, `"null"`).scripted(asText).storing("null"), "a string becomes null")

		stopped := code
		stopped.finish = "stop"
		pair("reports a wrong finish reason in one case only", stopped.scripted(func(s *history.Script) { s.StopsOnCalls = true }), stopped, "the finish reason is wrong")

		inContent := plain.asking(object{"max_tokens": plain.script.ContentAt + 5})
		pair("wants all the text up to max_tokens", inContent.showing("Red blue.", "One t", "length"), inContent.showing("Red blue.", "One", "length"), "the content of a cut reply")
		words := f.says(text, `"one six"`)
		inCall := words.asking(object{"max_tokens": strings.Index(string(words.script.Text), " six")})
		partial := inCall.storing(`"one"`)
		partial.finish = "length"
		pair("lets a cut call come, unless as finished", partial, inCall.storing(`"one"`), "a call that max_tokens cut is reported as finished")
		pair("lets a stop string count in reasoning or not, but wants it to in content",
			plain.asking(object{"stop": "blue"}), plain.asking(object{"stop": "two"}), `"One" comes back as "One two."`)
		concludes(f.name+" takes a stop in the reasoning", check, oracles.Pass, "", func() story { return alone(plain.asking(object{"stop": "blue"}).showing("Red ", "", "stop")) })

		then := plain.scripted(func(s *history.Script) { s.Then, s.ThenIDs = "Next question", []int32{1, 2, 3} })
		hidden := then
		hidden.usage = object{"prompt_tokens": 9, "completion_tokens": len(then.script.IDs) + 4}
		pair("sees the next turn", then, then.showing("Red blue.", "One two.\nuser\nNext question", "stop"), "runs on past the end of the turn")
		pair("counts a next turn that is hidden", then, hidden, "runs on past the end of the turn")

		doubtful := words.scripted(func(s *history.Script) { s.Doubtful, s.Words = "it has markup", []string{"one", "six"} })
		unparsed := doubtful.showing("Red blue.", "One two."+f.call(`"one six"`), "stop")
		pair("takes any reading of a doubtful text that loses no word", unparsed, doubtful.storing(`"one"`), `nothing has "six"`)
		twins(f.name+" wants the modes to read such a text alike", check,
			func() story { return alone(unparsed, unparsed.asking(object{"stream": true})) },
			func() story { return alone(unparsed, doubtful.asking(object{"stream": true})) }, "the stream reads the same text otherwise")

		It(f.name+" tells a token that the grammar masks from one that the parser changes", func() {
			wrong, at := words.storing(`"one fix"`), strings.Index(string(words.script.Text), "six")
			masked := append([]int32{}, words.script.IDs...)
			masked[at] = 'f'
			with := func(ids []int32) oracles.Result {
				wrong.trace = &turn{choice: object{"token_ids": ids}}
				return alone(wrong).result(check)
			}
			Expect(with(masked)).To(haveVerdict(oracles.Skipped, `grammar forbids the reply: the model does not say "s"`))
			Expect(with(words.script.IDs)).To(haveVerdict(oracles.Fail, "a string is changed"))
			Expect(factsOf(with(words.script.IDs))).To(And(ContainSubstring("the model said: "), ContainSubstring("expected: "), ContainSubstring("those of its script")))
			Expect(factsOf(with(nil))).To(ContainSubstring("its grammar cannot be told from its parser"))
		})

		shape := func(step string, own, counted int) turn {
			t := plain
			t.step, t.promptTokens, t.usage = step, own, object{"prompt_tokens": counted, "completion_tokens": 1}
			return t
		}
		twins(f.name+" same-rendering allows for an offset, and no drift", "same-rendering",
			func() story { return compared(shape("simplest", 100, 107), shape("call", 130, 137)) },
			func() story { return compared(shape("simplest", 100, 107), shape("call", 130, 135)) }, "rendered otherwise")
		twins(f.name+" same-rendering lets a token join a message to the server's own wording", "same-rendering",
			func() story { return compared(shape("simplest", 100, 107), shape("system", 130, 136)) },
			func() story { return compared(shape("simplest", 100, 101), shape("system", 130, 130)) }, "rendered otherwise")
		shown := func(step, template, server string) turn {
			t := shape(step, 100, 100)
			return t.scripted(func(s *history.Script) {
				s.Request = history.Bytes(`{"messages":[{"role":"user","content":"Done."}]}`)
				s.Rendering = &history.Rendering{Template: history.Bytes(template + f.end), Server: history.Bytes(server + f.end)}
			})
		}
		simplest := shown("simplest", `{"a":1} Go.`, `{"a": 1} Go.`)
		twins(f.name+" same-rendering lets a server word the tools, and not a past call", "same-rendering",
			func() story {
				return compared(simplest, shown("call", `{"a":1} Go.`+f.call("true"), `{"a": 1} Go.`+f.call("true")))
			},
			func() story {
				return compared(simplest, shown("call", `{"a":1} Go.`+f.call("true"), `{"a": 1} Go.`+f.call("false")))
			}, "false")
		twins(f.name+" same-rendering wants the template's ending as text too", "same-rendering",
			func() story { return compared(simplest, shown("result", `{"a":1} Go.Done.\n`, `{"a": 1} Go.Done.\n`)) },
			func() story { return compared(simplest, shown("result", `{"a":1} Go.Done.\n`, `{"a": 1} Go.Done.\t`)) }, "the prompt ends otherwise")
		twins(f.name+" same-rendering wants a message in its place", "same-rendering",
			func() story { return compared(simplest, shown("system", `Hush. {"a":1} Go.`, `Hush. {"a": 1} Go.`)) },
			func() story { return compared(simplest, shown("system", `Hush. {"a":1} Go.`, `{"a": 1} Hush. Go.`)) }, "becomes")
		twins(f.name+" same-rendering wants the template's suffix", "same-rendering",
			func() story { return compared(shape("simplest", 100, 100), shape("call", 130, 130)) },
			func() story { return compared(plain.scripted(func(s *history.Script) { s.Suffix = 2 })) }, "the prompt ends otherwise")
	}

	It("refuses a stored script whose tokens do not spell its text", func() {
		broken := puppetFamilies[0].says("", "").scripted(func(s *history.Script) { s.Text = s.Text[:3] })
		Expect(fmt.Sprint(new(history.Case).Add(history.Event{Exchange: broken.exchange(1)}))).To(ContainSubstring("exchange 1: "))
	})
})
