package server

import (
	"cmp"
	"crypto/rand"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
)

// fragmentLength is how many characters of a call's arguments a chunk has: about a token's worth.
const fragmentLength = 4

// ToolCall is a call as a reply spells it, or in a stream a piece of one.
type ToolCall struct {
	Index    *int     `json:"index,omitempty"` // only in a stream
	ID       string   `json:"id,omitempty"`
	Type     string   `json:"type,omitempty"`
	Function Function `json:"function"`
}

// Function is the body of a ToolCall.
type Function struct {
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments"`
}

// callSpeller returns what is sent for a call.
func callSpeller(d *dialect.Dialect, stream bool) func(parse.Call) []ToolCall {
	return func(call parse.Call) []ToolCall {
		id := "call_" + rand.Text()
		if d != nil && d.IDLength > 0 {
			id = rand.Text()[:d.IDLength]
		}
		deltas := []ToolCall{{ID: cmp.Or(call.ID, id), Type: "function", Function: Function{call.Name, call.Arguments}}}
		if !stream {
			return deltas
		}
		// A call is divided only once it is complete, because a delta cannot be taken back if the call then breaks.
		deltas[0].Index, deltas[0].Function.Arguments = &call.Index, ""
		for fragment := range slices.Chunk([]rune(call.Arguments), fragmentLength) {
			deltas = append(deltas, ToolCall{Index: &call.Index, Function: Function{Arguments: string(fragment)}})
		}
		return deltas
	}
}
