package server_test

import (
	"net/http"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// markerTokenizer has control tokens in place of the bytes from 1 up. Of those, it takes <|end|> for a stop token.
type markerTokenizer struct {
	toyTokenizer
	markers []string
}

func (t markerTokenizer) marks(id int32) bool { return id >= 1 && int(id) <= len(t.markers) }

func (t markerTokenizer) Bytes(id int32) []byte {
	if t.marks(id) {
		return []byte(t.markers[id-1])
	}
	return t.toyTokenizer.Bytes(id)
}

func (t markerTokenizer) Kind(id int32) tokenizer.Kind {
	if t.marks(id) {
		return tokenizer.Control
	}
	return t.toyTokenizer.Kind(id)
}

func (t markerTokenizer) Encode(text string, options tokenizer.EncodeOptions) ([]int32, error) {
	for i, marker := range t.markers {
		text = strings.ReplaceAll(text, marker, string(rune(i+1)))
	}
	return t.toyTokenizer.Encode(text, options)
}

func (t markerTokenizer) StopTokens() []int32 {
	if i := slices.Index(t.markers, "<|end|>"); i >= 0 {
		return []int32{end, int32(i + 1)}
	}
	return []int32{end}
}

var markers = map[*dialect.Dialect]string{
	dialect.Harmony:    "<|start|> <|end|> <|channel|> <|message|> <|call|> <|return|>",
	dialect.GLM:        "<|user|> <|observation|> <arg_key> </arg_key> <arg_value> </arg_value>",
	dialect.Gemma4:     `<|channel> <channel|> <|tool_call> <tool_call|> <|"|> <|tool_response>`,
	dialect.KimiK3:     "<|open|> <|close|> <|sep|> <|end_of_msg|>",
	dialect.DeepSeekV4: "｜DSML｜",
}

const harmonyThought = "<|channel|>analysis<|message|>So<|end|><|start|>assistant"

var _ = DescribeTable("A dialect whose markers are control tokens, streamed or not,",
	func(d *dialect.Dialect, script string, overrides object, reasoning, content string, calls ...[2]string) {
		tokens := markerTokenizer{markers: strings.Fields(markers[d])}
		toy := saying("", able(d), func(config *server.Config) { config.Tokenizer = tokens })
		var err error
		toy.reply, err = tokens.Encode(script+"overrun<end>", tokenizer.EncodeOptions{})
		Expect(err).NotTo(HaveOccurred())
		got := toy.complete(chatRoute, twoTools, overrides)
		Expect([]string{got.Reasoning, got.Text}).To(Equal([]string{reasoning, content}))
		Expect(got.Calls).To(HaveExactElements(calls))
		Expect(got.Finish).To(Equal(map[bool]string{false: "stop", true: "tool_calls"}[len(calls) > 0]))
	},
	Entry("goes on past the end of a message", dialect.Harmony, harmonyThought+"<|channel|>final<|message|>Yes<|return|>", nil, "So", "Yes"),
	Entry("has its channels without tools", dialect.Harmony, harmonyThought+"<|channel|>final<|message|>Yes<|return|>", object{"tools": nil}, "So", "Yes"),
	Entry("has its channels around a response_format", dialect.Harmony, harmonyThought+"<|channel|>final<|message|>1<|return|>", formatted(`{"const":1}`), "So", "1"),
	Entry("has its channels when it may not call", dialect.Harmony, harmonyThought+"<|channel|>final<|message|>Yes<|return|>", object{"tool_choice": "none"}, "So", "Yes"),
	Entry("ends a forced call at the end token", dialect.Harmony,
		harmonyThought+" to=functions.g<|channel|>commentary json<|message|>{}<|call|>", object{"tool_choice": "required"}, "So", "", parsedG),
	Entry("ends at the next role", dialect.GLM, "Yes<|user|>", nil, "", "Yes"),
	Entry("reads a value by the request's schema", dialect.GLM,
		"<tool_call>f<arg_key>a</arg_key><arg_value> 007</arg_value></tool_call><|observation|>", nil, "", "", parsedF),
	Entry("ends before the result", dialect.Gemma4,
		`<|channel>thought`+"\n"+`So<channel|><|tool_call>call:f{a:<|"|> 007<|"|>}<tool_call|><|tool_response>`, object{"tool_choice": naming("f")}, "So", "", parsedF),
	Entry("drops the elements around its answer", dialect.KimiK3,
		"<|open|>response<|sep|>Yes<|close|>response<|sep|><|close|>message<|sep|><|end_of_msg|>", object{"tool_choice": "none"}, "", "Yes"),
	Entry("sees a token inside its tags", dialect.DeepSeekV4,
		`<｜DSML｜tool_calls><｜DSML｜invoke name="g"></｜DSML｜invoke></｜DSML｜tool_calls><end>`, nil, "", "", parsedG),
)

var _ = Specify("A call has the id that the model wrote, even if the prompt shows no tools", func() {
	toy := saying("<|tool_calls_section_begin|><|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>{}<|tool_call_end|><end>", able(dialect.KimiK2),
		func(config *server.Config) {
			template := config.Template.(toyTemplate)
			template.abilities.ShowsTools = false
			config.Template = template
		})
	Expect(toy.send(http.MethodPost, chatRoute, request(chatRoute, withTools)).get("choices.0.message.tool_calls.0.id").Str).To(Equal("functions.f:0"))
})
