package oracles_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// ordinaryMarkup has the tags in which some templates list their tools, and words in brackets as commands and code have them.
const ordinaryMarkup = `<user id="1"><name>Ann</name><type>admin</type><role>owner</role></user>
<function name="f"><parameter name="a">1</parameter><description>Adds.</description></function>
<p>Was <s>5</s>.</p><svg><mask>x</mask></svg><assistant>Bo</assistant><tools><tool>saw</tool></tools>
Usage: greet [OPTIONS] <name> [ARGS]...
Or run greet [ARGS] again. Then x = argv[ARGS] and ids[CALL_ID] = 3.
<response><result>`

func knowing(format *history.ChatFormat, turns ...turn) func() story {
	return func() story { return alone(turns...).on(func(t *history.Target) { t.ChatFormat = format }) }
}

func sampled(content string) turn { return turn{content: content, request: object{"temperature": 1}} }

func saying(content string) turn { return calling().but(func(t *turn) { t.content = content }) }

func cutAt(content string) turn { return saying(content).but(func(t *turn) { t.finish = "length" }) }

func filledIn(example string) string {
	return strings.NewReplacer("NAME", "track", "KEY", "key", "VALUE", "K7").Replace(example)
}

// failsImplicitly reports whether no-leak fails a case that does not name it.
func failsImplicitly(s story) bool {
	results, _ := s.judgedInFull("framing")
	return slices.ContainsFunc(results, func(r oracles.Result) bool { return r.Oracle == "no-leak" && r.Verdict == oracles.Fail })
}

func withReference(turns ...turn) func() story { return func() story { return compared(turns...) } }

func (t turn) asking(fields object) turn {
	t.request = merged(merged(object{}, t.request), fields)
	return t
}

func (t turn) getting(response *history.Response) turn {
	t.response = response
	return t
}

func refusal(message string) *history.Response {
	return &history.Response{Status: 400, Body: encode(object{"error": object{"message": message}})}
}

func cappedAt(size int, text, finish string, counted int) turn {
	return turn{content: text, finish: finish, usage: counts(9, counted), request: object{"max_tokens": size}}
}

// owls are distinct greedy prompts with the given replays.
func owls(n int, replay func(i int) []history.Position) story {
	return compared(times(n, func(i int) turn {
		return turn{prompt: fmt.Sprint("Tell me about owl ", i), content: "Owls", finish: "length", replay: replay(i)}
	})...)
}

// withLogprobsOff gives each position a logprob of the server's that is so far below the reference's.
func withLogprobsOff(shift float32, positions []history.Position) []history.Position {
	for i, position := range positions {
		positions[i].Claims = []history.Claim{{Scored: position.Top[0], Claimed: position.Top[0].Logprob - shift}}
	}
	return positions
}

func optional(t *turn) { t.optional = true }

func told(turns ...turn) func() story { return func() story { return alone(turns...) } }

func counts(prompt, completion int) object {
	return object{"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
}

func streamOf(data ...string) turn {
	return turn{request: object{"stream": true}, response: events(data...)}
}

func chunk(id, delta, finish string) string {
	return fmt.Sprintf(`{"id":%q,"choices":[{"index":0,"delta":%s,"finish_reason":%q}]}`, id, delta, finish)
}

func callDelta(index int, id, name, arguments string) string {
	return fmt.Sprintf(`{"index":%d,"id":%q,"function":{"name":%q,"arguments":%q}}`, index, id, name, arguments)
}

func streamed(t turn) turn {
	t.request = merged(object{"stream": true}, t.request)
	return t
}

func withBytes(piece string, logprob float64, top ...any) object {
	return merged(entry(strings.ToValidUTF8(piece, "\uFFFD"), logprob, top...), object{"bytes": times(len(piece), func(i int) int { return int(piece[i]) })})
}

const rightArguments = `{"key": "K7", "order": "0123"}`

func orderTool(parameters object) object {
	return object{"tools": []object{{"type": "function", "function": object{"name": "track", "parameters": parameters}}}}
}

// calling is a request with one tool, answered by calls that are given as name, arguments, name, arguments...
func calling(calls ...string) turn {
	t := turn{
		calls: []history.Call{{Name: "track", Arguments: rightArguments}}, finish: "tool_calls",
		request: orderTool(object{"type": "object", "required": []string{"key"}, "properties": object{"order": object{"type": "string"}}}),
	}
	list := []object{}
	for call := range slices.Chunk(calls, 2) {
		list = append(list, object{"id": fmt.Sprint("call", len(list)), "function": object{"name": call[0], "arguments": call[1]}})
	}
	if t.message = (object{"tool_calls": list}); len(list) == 0 {
		t.content, t.finish = "Sorry, I cannot.", "stop"
	}
	return t
}

func rightCall() turn { return calling("track", rightArguments) }

func wrongCall() turn { return calling("track", `{"key": "XX", "order": "0123"}`) }

// against gives a turn the reference's reply, whose least sure token leads by so many nats.
func (t turn) against(theirs turn, lead float64) turn {
	theirs.logprobs = []object{entry("a", 0, "a", 0, "b", -20), entry("a", -0.1, "a", -0.1, "b", -0.1-lead)}
	t.referenceTurn = &theirs
	return t
}

func (t turn) but(change func(*turn)) turn {
	change(&t)
	return t
}

// fresh repeats a turn on as many different prompts.
func fresh(n int, build func() turn) []turn {
	return times(n, func(i int) turn { return build().but(func(t *turn) { t.prompt += fmt.Sprint("order ", i) }) })
}

func withCall(content string) func() story {
	return func() story { return alone(rightCall().but(func(t *turn) { t.content = content })) }
}

func unparsed(call string) turn { return saying("<tool_call>" + call + "</tool_call>") }

func streaming(turns ...turn) func() story {
	return func() story { return alone(turns...).on(func(t *history.Target) { t.Streaming = true }) }
}
