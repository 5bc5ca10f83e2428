package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"

	"github.com/inferdiff/inferdiff/history"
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
})
