package markup

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/markers"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// Call is a tool call that a text holds as the model wrote it, in the tags of any family.
type Call struct {
	format *history.ChatFormat
	Text   string
	// styles are those that the text opens a call in, and start is where it first does.
	styles []history.Tags
	Start  int
	// Open is set if the last call is not closed.
	Open bool
}

// findCall also takes a text that was cut to end in the middle of an opening tag.
func findCall(format *history.ChatFormat, text string, cut bool) Call {
	c := Call{format: format, Text: text, Start: len(text)}
	for _, tags := range format.CallTags() {
		at := strings.Index(text, tags.Open)
		open := at >= 0 && (tags.Close == "" || strings.LastIndex(text, tags.Open) > strings.LastIndex(text, tags.Close))
		// Three bytes, as in "<|t", are the least that is no ordinary end of a text.
		for n := len(tags.Open) - 1; cut && !open && n >= 3; n-- {
			if open = strings.HasSuffix(text, tags.Open[:n]); open && at < 0 {
				at = len(text) - n
			}
		}
		if at >= 0 {
			c.styles, c.Start, c.Open = append(c.styles, tags), min(c.Start, at), c.Open || open
		}
	}
	return c
}

// CallIn finds the unparsed call in a reply's content.
func CallIn(v *view.Case, s *history.Sample) Call {
	if s.Asked.Tools == "" {
		return Call{}
	}
	return findCall(v.ChatFormat(), s.Reply.Content, s.Asked.HitCap(s.Reply))
}

// spells reports whether the markup of such a call has this marker, or this part of one.
func (c Call) spells(marker string) bool {
	return slices.ContainsFunc(c.styles, func(tags history.Tags) bool { return strings.Contains(tags.Example, marker) })
}

// Owns reports whether a leak is part of the call: its markup, or what the model wrote inside it, short of control tokens.
func (c Call) Owns(l Leak) bool {
	if l.Channel != "content" || l.Kind == markers.Marker && c.format.EndsTurn(l.Text) {
		return false
	}
	inside := len(c.styles) > 0 && l.Offset >= c.Start && l.Offset < c.end()
	return c.spells(l.Text) && l.Kind != markers.RoleLine || inside && !c.format.IsControl(l.Text)
}

// OwnsAll reports whether every leak is part of the call.
func (c Call) OwnsAll(leaks []Leak) bool {
	return !slices.ContainsFunc(leaks, func(l Leak) bool { return !c.Owns(l) })
}

func (c Call) end() int {
	if c.Open {
		return len(c.Text)
	}
	end := c.Start
	for _, tags := range c.styles {
		end = max(end, strings.LastIndex(c.Text, tags.Close))
	}
	return end
}

// hasBody reports whether a call follows its opening tag, where a text that only speaks of the tag has prose.
func (c Call) hasBody(tools string) bool {
	return slices.ContainsFunc(c.styles, func(tags history.Tags) bool {
		_, body, _ := strings.Cut(c.Text, tags.Open)
		body = strings.TrimSpace(body)
		if body == "" || tags.Close != "" && strings.HasPrefix(body, tags.Close) {
			return false
		}
		return strings.ContainsAny(body[:1], "{[<") || slices.ContainsFunc(replies.ToolNames(tools), func(name string) bool {
			return strings.HasPrefix(strings.TrimPrefix(body, "call:"), name)
		})
	})
}

// Misshapen reports whether the first call is in a style that takes JSON, and no parser could read it.
func (c Call) Misshapen() bool {
	botched := false
	for _, tags := range c.styles {
		_, body, _ := strings.Cut(c.Text, tags.Open)
		_, model, _ := strings.Cut(tags.Example, tags.Open)
		head, value, found := firstObject(body)
		modelHead, modelValue, _ := firstObject(model)
		// Several styles share an opening tag, and differ in what follows it.
		nameInside := !strings.Contains(modelHead, "NAME")
		if !found || !modelValue.IsObject() || nameInside != (strings.Trim(head, " \n\t\r[") == "") {
			continue
		}
		if value.IsObject() && (!nameInside || hasMembersOf(modelValue, value)) {
			return false
		}
		botched = true
	}
	return botched
}

// firstObject returns what comes before the first brace, and the object that begins there if it is sound.
func firstObject(text string) (head string, object gjson.Result, found bool) {
	head, _, found = strings.Cut(text, "{")
	var raw json.RawMessage
	_ = json.NewDecoder(strings.NewReader(text[len(head):])).Decode(&raw) // It stays empty.
	return head, gjson.ParseBytes(raw), found
}

// hasMembersOf reports whether a call has its name and its arguments where the example does.
func hasMembersOf(example, call gjson.Result) bool {
	members := call.Map()
	for key, value := range example.Map() {
		if key != "NAME" && (value.Str == "NAME" && members[key].Type != gjson.String || value.IsObject() && !members[key].IsObject()) {
			return false
		}
	}
	return true
}
