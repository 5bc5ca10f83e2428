// Package markup finds the chat format in a reply: leaked markers, and calls that were not parsed.
package markup

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/markers"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// Leak is a piece of the chat format in one channel of a reply.
type Leak struct {
	markers.Leak
	Channel string
}

func (l Leak) String() string {
	if l.Like != "" {
		return fmt.Sprintf("the %s %q (like %q) in %s", l.Kind, l.Text, l.Like, l.Channel)
	}
	return fmt.Sprintf("the %s %q in %s", l.Kind, l.Text, l.Channel)
}

// FindLeaks allows the tags around inline reasoning from a server that has no reasoning parser, and so no reasoning field.
func FindLeaks(v *view.Case, scanner *markers.Scanner, s *history.Sample, reply wire.Reply) []Leak {
	var leaks []Leak
	for _, c := range replies.Channels(reply) {
		for _, found := range scanner.Find(c.Text, s.Asked.Text()) {
			l := Leak{found, c.Name}
			if !namesCallTag(v, s, c, found.Text) && (!DelimitsReasoning(v, reply, l) || HasReasoningParser(v)) {
				leaks = append(leaks, l)
			}
		}
	}
	return leaks
}

// DelimitsReasoning reports whether a leak is a tag around inline reasoning.
func DelimitsReasoning(v *view.Case, reply wire.Reply, l Leak) bool {
	return l.Channel == "content" && l.Offset < len(reply.InlineReasoning) && v.ChatFormat().IsReasoningTag(l.Text)
}

// HasReasoningParser reports whether the server has a reasoning parser.
func HasReasoningParser(v *view.Case) bool {
	return v.Target.ReasoningField || slices.ContainsFunc(v.Answered, replies.HasReasoning)
}

// namesCallTag reports whether reasoning only speaks of a call's tags, as the template's instructions do.
func namesCallTag(v *view.Case, s *history.Sample, c replies.Channel, marker string) bool {
	format := v.ChatFormat()
	return c.Name == "reasoning" && s.Asked.Tools != "" && !format.IsControl(marker) &&
		slices.ContainsFunc(format.CallTags(), func(tags history.Tags) bool { return marker == tags.Open || marker == tags.Close }) &&
		!findCall(format, c.Text, false).hasBody(s.Asked.Tools)
}
