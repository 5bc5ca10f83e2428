package scripting

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
)

// Shown is a server's prompt, as text or as tokens. It has neither if the server does not show it.
type Shown struct {
	Text string
	IDs  []int32
}

// standIn opens the prompts of a puppet's Modelfile, for a family whose template Ollama does not have.
const standIn = "(a stand-in for the chat template)"

// rendering returns nil if the server does not show its prompt.
func (s *Scripter) rendering(ctx context.Context, o Order, w way) (*history.Rendering, error) {
	shown, err := o.Show(ctx, withSwitches(o.Request, w.sent))
	if err != nil {
		return nil, err
	}
	own, err := s.engine.Render(ctx, withSwitches(o.Request, w.whole()))
	if len(shown.IDs) > 0 { // Tokens need not spell the text that they were made of.
		shown.Text, _ = s.engine.Spell(shown.IDs)
		own.Text, _ = s.engine.Spell(own.Tokens)
	}
	reasoning := gjson.GetBytes(o.Request, "messages.#.reasoning_content|0").Str
	switch {
	// A server that hands the template its messages as they come loses it by no fault of its own.
	case err == nil && s.engine.ChatFormat.ReasoningAsPart && !strings.Contains(shown.Text, reasoning):
		return nil, unwritable("the template does not read reasoning_content, and the server does not move that into the content")
	case err != nil || shown.Text == "":
		return nil, unsayable(err)
	case strings.HasPrefix(shown.Text, standIn):
		return nil, unwritable("the server has only the stand-in template of the puppet's Modelfile")
	}
	return &history.Rendering{Server: history.Bytes(shown.Text), Template: history.Bytes(own.Text)}, nil
}
