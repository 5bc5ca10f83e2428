package history

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// ChatFormat is how a model marks up its conversations, as its own tokenizer and template show. Its methods add what is
// known of other families, since a template need not show all that its model writes, and they work on nil.
type ChatFormat struct {
	// Markers must never show in a reply.
	Markers []string `json:"markers,omitempty"`
	// Control are the markers that the tokenizer calls special, and EndOfTurn those that end a reply.
	Control   []string `json:"control,omitempty"`
	EndOfTurn []string `json:"end_of_turn,omitempty"`
	// Roles are the words that the template writes after a marker, such as "user".
	Roles     []string `json:"roles,omitempty"`
	Reasoning []Tags   `json:"reasoning,omitempty"`
	Calls     []Tags   `json:"calls,omitempty"`
	// Tools says whether the template shows a request's tools in the prompt, and System whether it accepts a system
	// message and shows it. They are nil if that is not known.
	Tools  *bool `json:"tools,omitempty"`
	System *bool `json:"system,omitempty"`
	// ReasoningAsPart is set if the template reads a message's reasoning only as a part of its content.
	ReasoningAsPart bool `json:"reasoning_as_part,omitempty"`
	// Problem says why the template could not be rendered.
	Problem string `json:"problem,omitempty"`
}

// Tags are what a format writes around reasoning or tool calls.
type Tags struct {
	// Open is "" for reasoning that only the prompt opens, and Close for calls that only the end of the turn closes.
	Open  string `json:"open,omitempty"`
	Close string `json:"close,omitempty"`
	// Example shows all the markup: of THOUGHT and then ANSWER, or of a call of NAME with KEY set to VALUE.
	Example string `json:"example,omitempty"`
}

// ChatFormat returns that of the case's model, or nil. A run that recorded none may still have the reference's markers.
func (c *Case) ChatFormat() *ChatFormat {
	if c.Target.ChatFormat != nil || c.Reference == nil || len(c.Reference.Markers) == 0 {
		return c.Target.ChatFormat
	}
	format := &ChatFormat{Markers: c.Reference.Markers, Roles: c.Reference.Roles}
	for _, token := range c.Reference.StopTokens {
		format.EndOfTurn = append(format.EndOfTurn, string(token.Bytes))
	}
	return format
}

// ReasoningTags returns the model's own first.
func (f *ChatFormat) ReasoningTags() []Tags {
	if f == nil {
		return WellKnown.Reasoning
	}
	return slices.Concat(f.Reasoning, WellKnown.Reasoning)
}

// CallTags returns the model's own first.
func (f *ChatFormat) CallTags() []Tags {
	if f == nil {
		return WellKnown.Calls
	}
	return slices.Concat(f.Calls, WellKnown.Calls)
}

// EndsTurn reports whether a marker ends a reply.
func (f *ChatFormat) EndsTurn(marker string) bool {
	return f != nil && slices.Contains(f.EndOfTurn, marker) || slices.Contains(WellKnown.EndOfTurn, marker)
}

// IsControl reports whether a marker is a token that servers hide, as opposed to markup that a model can spell out.
func (f *ChatFormat) IsControl(marker string) bool {
	return strings.ContainsAny(marker, "|｜") || f.EndsTurn(marker) || slices.Contains(orWellKnown(f).Control, marker)
}

func orWellKnown(f *ChatFormat) *ChatFormat {
	if f == nil {
		return &WellKnown
	}
	return f
}

// IsReasoningTag reports whether a marker opens or closes reasoning by itself, or with a plain word after it.
func (f *ChatFormat) IsReasoningTag(marker string) bool {
	is := func(tag string) bool {
		word, found := strings.CutPrefix(tag, marker)
		return found && !strings.ContainsAny(word, "<>[]")
	}
	return slices.ContainsFunc(f.ReasoningTags(), func(tags Tags) bool { return is(tags.Open) || is(tags.Close) })
}

// InlineReasoning returns the start of a text as far as it is reasoning, with its tags, and whether that is still open.
// The prompt may have opened it, so a closing tag is enough.
func (f *ChatFormat) InlineReasoning(text string) (reasoning string, open bool) {
	all := f.ReasoningTags()
	opens := func(tags Tags) bool { return tags.Open != "" && strings.HasPrefix(strings.TrimSpace(text), tags.Open) }
	if open = slices.ContainsFunc(all, opens); open {
		all = slices.DeleteFunc(slices.Clone(all), func(tags Tags) bool { return !opens(tags) })
	}
	for _, tags := range all {
		if at := strings.Index(text, tags.Close); at >= 0 && (reasoning == "" || at+len(tags.Close) < len(reasoning)) {
			reasoning = text[:at+len(tags.Close)]
		}
	}
	if reasoning == "" && open {
		return text, true
	}
	return reasoning, false
}

// Read parses a response, and finds the reasoning that the server left in its content.
func (f *ChatFormat) Read(r Response) wire.Reply {
	reply := r.API.Parse(r.Status, r.ContentType, r.Body)
	reply.InlineReasoning, reply.StillReasoning = f.InlineReasoning(reply.Content)
	for i := range reply.Others {
		other := &reply.Others[i]
		other.InlineReasoning, other.StillReasoning = f.InlineReasoning(other.Content)
	}
	return reply
}
