package symptoms

import (
	"fmt"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// InReply returns a reply's gravest symptom, and the words for where it is.
func InReply(s *history.Sample, reply wire.Reply) (gravest *Symptom, where string) {
	all, limited := replies.Channels(reply), s.Asked.HitCap(reply) || reply.FinishReason == ""
	if replies.FinalText(reply) == "" && len(reply.ToolCalls) == 0 {
		if gravest = noAnswer(s, reply, limited); gravest != nil && !gravest.Mild {
			return gravest, ""
		}
	}
	for i, c := range all {
		cut := limited && i == len(all)-1
		// A JSON grammar may allow any white space, and a weak model then pads with it.
		if cut && strings.HasPrefix(samples.Field(s, "response_format.type").Str, "json_") && strings.Contains(c.Text, "{") {
			c.Text = strings.TrimSpace(c.Text)
		}
		symptom := Find(Text{Body: c.Text, Prompt: s.Asked.Text() + s.Answer, Cut: cut})
		if symptom != nil && (gravest == nil || gravest.Mild && !symptom.Mild) {
			gravest, where = symptom, " in "+c.Name
		}
	}
	return gravest, where
}

// noAnswer judges a reply with neither content nor a call. A tiny token limit or a stop string can end a
// healthy reply before any text, and a modest token limit can end it while it reasons.
func noAnswer(s *history.Sample, reply wire.Reply, limited bool) *Symptom {
	const tinyLimit, generousLimit = 4, 256
	switch {
	case s.Asked.StopStrings || s.Asked.Cap > 0 && s.Asked.Cap <= tinyLimit:
		return nil
	// Without usage, a server that always says "stop" may have met the token limit in the middle of inline reasoning.
	case reply.Reasoned() && (limited || reply.Usage == nil && reply.StillReasoning):
		if !s.Checkable() || s.Asked.Cap < generousLimit {
			return nil
		}
		return &Symptom{Kind: Runaway, Mild: true, Detail: fmt.Sprintf("no answer in %d tokens", s.Asked.Cap)}
	case reply.Usage != nil:
		return &Symptom{Kind: Blank, Detail: "no text and no tool call, for " + words.Plural(reply.Usage.CompletionTokens, "token", "tokens")}
	}
	return &Symptom{Kind: Blank, Detail: "no text and no tool call"}
}

// Grave reports whether a reply has a symptom that is not mild.
func Grave(s *history.Sample, reply wire.Reply) bool {
	symptom, _ := InReply(s, reply)
	return symptom != nil && !symptom.Mild
}
