package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	_ "github.com/inferdiff/inferdiff/internal/wire/sdk"
)

var _ = Describe("ordinary-client", func() {
	const check = "ordinary-client"
	withArguments := func(arguments any) func() story {
		return told(turn{message: object{"tool_calls": []object{{"id": "c", "function": object{"name": "f", "arguments": arguments}}}}})
	}
	twins("wants arguments as a string", check, withArguments("{}"), withArguments(object{}), "go-openai cannot read")

	after := func(prefix string) func() story {
		t := streamOf(chunk("a", `{"content":"4"}`, "stop"))
		t.response.Body = append(history.Bytes(prefix), t.response.Body...)
		return told(t)
	}
	twins("bears any number of comments, but not an event on two lines", check,
		after(strings.Repeat(": alive\n\n", 500)), after("data: {\"choices\":\ndata: []}\n\n"), "go-openai cannot read")

	twins("wants comments as keep-alives, and not a first chunk with another id", check,
		after(": keep-alive\n\n"), after(`data: {"id":"keep-alive","choices":[{"index":0,"delta":{}}]}`+"\n\n"), "OpenAI's Go SDK reads other text")

	message := func(end string) func() story {
		var body string
		for _, event := range []string{
			`message_start","message":{"id":"m","role":"assistant","content":[],"usage":{}}}`,
			`content_block_start","index":0,"content_block":{"type":"text","text":"4"}}`, `content_block_stop","index":` + end + `}`,
			`message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":0}}`, `message_stop"}`,
		} {
			name, _, _ := strings.Cut(event, `"`)
			body += "event: " + name + "\ndata: {\"type\":\"" + event + "\n\n"
		}
		return told(turn{request: object{"stream": true}, response: &history.Response{API: wire.Messages, Status: 200, Body: history.Bytes(body)}})
	}
	twins("gives Messages to Anthropic's SDK", check, message("0"), message("1"), "Anthropic's Go SDK cannot read")
})
