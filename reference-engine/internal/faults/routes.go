package faults

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/generate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
	"github.com/inferdiff/inferdiff/reference-engine/internal/speculate"
)

// The faults in this file are each on one API, and spare the others.

func on(api server.API, change func(*server.Plan)) arm {
	return stateless(func(plan *server.Plan) {
		if plan.API == api {
			change(plan)
		}
	})
}

// set changes one value of an event.
func set(event, path string, value any) string {
	event, _ = sjson.Set(event, path, value) // The paths are valid.
	return event
}

// keepAliveWithOwnID sends an empty chunk that was made apart from the reply's.
func keepAliveWithOwnID(plan *server.Plan) {
	begun := false
	plan.Send = func(event string) []string {
		if begun {
			return []string{event}
		}
		begun = true
		keepAlive := set(event, "id", "chatcmpl-keepalive")
		return []string{set(keepAlive, "choices.0.delta", map[string]string{"content": ""}), event}
	}
}

// openThinkingAsText opens the first block before it knows what the model will write.
func openThinkingAsText(plan *server.Plan) {
	plan.Send = func(event string) []string {
		if gjson.Get(event, "content_block.type").Str == "thinking" {
			event = set(event, "content_block", map[string]string{"type": "text", "text": ""})
		}
		return []string{event}
	}
}

func endTurnAfterCall(plan *server.Plan) {
	afterWrite(plan, func(_ speculate.Choice, _ *generate.Step, finish *generate.Finish) {
		if *finish == generate.ToolCalls {
			*finish = generate.Stop
		}
	})
}

func countWithoutTools(plan *server.Plan) {
	rerender(plan, "tools", "null")
	plan.Account = func(counts *server.Counts) { counts.Prompt = len(plan.Prompt) }
}

func streamWithoutToolParser(plan *server.Plan) {
	plan.Format.Calls = plan.Format.Calls && !plan.Stream
}

// parseAgainAtEnd makes the final response from a second reading of the reply, which draws new ids for its calls.
func parseAgainAtEnd(plan *server.Plan) {
	plan.Send = func(event string) []string {
		for i, item := range gjson.Get(event, "response.output").ForEach {
			if item.Get("call_id").Exists() {
				event = set(event, "response.output."+i.String()+".call_id", "call_"+rand.Text())
			}
		}
		return []string{event}
	}
}

// dropMessages leaves some messages out of the prompt, and counts what is left.
func dropMessages(plan *server.Plan, dropped func(index int, message gjson.Result) bool) {
	var kept []string
	for i, message := range gjson.GetBytes(plan.Chat, "messages").Array() {
		if !dropped(i, message) {
			kept = append(kept, message.Raw)
		}
	}
	rerender(plan, "messages", "["+strings.Join(kept, ",")+"]")
	plan.Account = func(counts *server.Counts) { counts.Prompt = len(plan.Prompt) }
}

func forgetPreviousResponse(plan *server.Plan) {
	dropMessages(plan, func(index int, _ gjson.Result) bool { return index >= plan.Inherited[0] && index < plan.Inherited[1] })
}

func dropInstructions(plan *server.Plan) {
	dropMessages(plan, func(index int, message gjson.Result) bool { return index == 0 && message.Get("role").Str == "system" })
}

// emptyLastChunk takes the step that ends a stream for one that has no text.
func emptyLastChunk(plan *server.Plan) {
	afterWrite(plan, func(_ speculate.Choice, step *generate.Step, finish *generate.Finish) {
		if plan.Stream && *finish != "" {
			step.Content = ""
		}
	})
}

func byLength(a, b []int32) int { return len(a) - len(b) }

// leaveSorted sorts a batch by length, to waste less on padding, and does not put the results back in order.
func leaveSorted(plan *server.Plan) {
	plan.Prompt = slices.SortedStableFunc(slices.Values(plan.Batch), byLength)[plan.Place]
}

// poolPadding pads each input to the longest of its batch, and has no mask to tell the padding apart.
func poolPadding(plan *server.Plan) {
	padding := len(slices.MaxFunc(plan.Batch, byLength)) - len(plan.Prompt)
	plan.Prompt = slices.Concat(plan.Prompt, make([]int32, padding))
}
