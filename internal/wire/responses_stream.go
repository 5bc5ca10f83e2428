package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// outputItem is an item of a stream.
type outputItem struct {
	added, done gjson.Result
	kind, id    string
	// parts counts those of its content that have been added.
	parts int32
	// text is what has been streamed of it, and ended how much of that an event has declared done.
	text, summary strings.Builder
	ended         int
	hasDeltas     bool
}

func (i *outputItem) streamed() string { return cmp.Or(i.text.String(), i.summary.String()) }

func (r *responsesReader) event(name string, event gjson.Result) {
	kind := event.Get("type").Str
	if r.fail(shapedError(event)); r.reply.Error != nil || kind == "keepalive" || kind == "ping" {
		return
	}
	if r.final.Exists() {
		r.framing.breach("an event follows the end of the response")
		return
	}
	r.checkEnvelope(name, kind, event)
	switch action := strings.TrimPrefix(kind, "response."); action {
	case "created", "queued", "in_progress", "completed", "incomplete", "failed":
		response := event.Get("response")
		if id := response.Get("id").Str; r.reply.ID != "" && id != r.reply.ID {
			r.framing.breach("the response's id changes within the stream")
		} else {
			r.reply.ID = id
		}
		if r.reply.Answered = true; Responses.Ends(kind) {
			r.final = event
		}
	case "output_item.added":
		r.addItem(event)
	case "output_item.done":
		r.finishItem(event)
	case "content_part.added":
		item := r.itemOf(event, "")
		item.parts++
		item.text.WriteString(event.Get("part.text").Str)
	case "output_text.delta", "refusal.delta":
		item := r.addDelta(event, messageItem)
		if index, given := integerOf(event.Get("content_index")); !given {
			r.framing.breach("a delta of text has no content_index")
		} else if index < 0 || index >= item.parts {
			r.framing.breach("text arrives for a content part that was not added")
		}
		r.readLogprobs(event)
	case "reasoning_text.delta", "reasoning.delta":
		r.addDelta(event, reasoningItem)
	case "reasoning_summary_text.delta":
		r.itemOf(event, reasoningItem).summary.WriteString(event.Get("delta").Str)
	case "function_call_arguments.delta":
		if item := r.addDelta(event, callItem); item.added.Exists() && item.added.Get("arguments").Type != gjson.String {
			r.framing.breach("a function_call is added with no arguments to append to")
		}
	case "output_text.done":
		item := r.itemOf(event, messageItem)
		r.compare("the deltas of a text", item.text.String()[item.ended:], "output_text.done", event.Get("text").Str)
		item.ended = item.text.Len()
	case "function_call_arguments.done":
		if item := r.itemOf(event, callItem); item.hasDeltas {
			r.compare("the deltas of a call's arguments", compact(item.streamed()), "function_call_arguments.done", compact(event.Get("arguments").Str))
		}
	}
}

func (r *responsesReader) checkEnvelope(name, kind string, event gjson.Result) {
	switch r.events++; {
	case kind == "":
		r.framing.breach("an event has no type")
	case (r.events == 1) != (kind == "response.created"):
		r.framing.breach("the stream does not open with one response.created")
	case name != kind:
		r.framing.note("events are not named after their types")
	}
	if number, given := integerOf(event.Get("sequence_number")); !given {
		r.framing.note("events have no sequence_number")
	} else {
		if r.sequence != nil && number <= *r.sequence {
			r.framing.breach("the sequence_number does not rise")
		}
		r.sequence = &number
	}
}

// indexOf returns the output_index, by which OpenAI's SDKs for Python and JavaScript find an event's item.
func (r *responsesReader) indexOf(event gjson.Result) (index int32, given bool) {
	if index, given = integerOf(event.Get("output_index")); !given {
		r.framing.breach("an event of an item has no output_index")
	}
	return index, given
}

func (r *responsesReader) addItem(event gjson.Result) {
	added := event.Get("item")
	if index, given := r.indexOf(event); given && int(index) != len(r.items) {
		r.framing.breach("the output_index of added items does not count from 0")
	}
	if id := added.Get("id").Str; id != "" && r.byID[id] != nil {
		r.framing.breach("two items share an id")
	}
	item := r.newItem(event, added.Get("type").Str, added.Get("id").Str)
	item.added, item.parts = added, int32(countOf(added.Get("content.#")))
	if item.text.WriteString(textOf(added)); item.kind == messageItem && !added.Get("content").IsArray() {
		r.framing.breach("a message is added with no list of content")
	}
}

func (r *responsesReader) newItem(event gjson.Result, kind, id string) *outputItem {
	if r.byID == nil {
		r.byID, r.byIndex = map[string]*outputItem{}, map[int32]*outputItem{}
	}
	item := &outputItem{kind: kind, id: id}
	if r.items = append(r.items, item); id != "" {
		r.byID[id] = item
	}
	if index, given := integerOf(event.Get("output_index")); given {
		r.byIndex[index] = item
	}
	// llama.cpp's calls have no id but this.
	if callID := event.Get("item.call_id").Str; id == "" && callID != "" {
		r.byID[callID] = item
	}
	return item
}

// itemOf finds the item that an event is about, which must be of a kind unless that is "".
func (r *responsesReader) itemOf(event gjson.Result, kind string) *outputItem {
	id := cmp.Or(event.Get("item_id").Str, event.Get("item.id").Str)
	index, indexed := r.indexOf(event)
	item := r.byID[cmp.Or(id, event.Get("item.call_id").Str)]
	switch at := r.byIndex[index]; {
	case !indexed || at == item:
	case item != nil:
		r.framing.breach("the output_index of an item changes")
	case at != nil:
		if item = at; id != "" && at.id != "" {
			r.framing.breach("the id of an item changes")
		}
	}
	switch {
	case item == nil:
		r.framing.breach("%.60s arrives for an item that was not added", event.Get("type").Str)
		item = r.newItem(event, cmp.Or(kind, messageItem), id)
	case item.done.Exists():
		r.framing.breach("%.60s arrives for an item that is done", event.Get("type").Str)
	case kind != "" && item.kind != kind:
		r.framing.breach("%.60s arrives for an item of type %.30q", event.Get("type").Str, item.kind)
	}
	return item
}

func (r *responsesReader) addDelta(event gjson.Result, kind string) *outputItem {
	item, delta := r.itemOf(event, kind), event.Get("delta")
	if delta.Type != gjson.String {
		r.framing.breach("a delta is not a string")
	}
	item.text.WriteString(delta.Str)
	item.hasDeltas = item.hasDeltas || delta.Str != ""
	return item
}

func (r *responsesReader) finishItem(event gjson.Result) {
	done := event.Get("item")
	item := r.itemOf(event, done.Get("type").Str)
	if item.done.Exists() {
		return
	}
	item.done = done
	r.checkItem(done)
	// Only text is shown as it comes. Calls and reasoning may arrive whole.
	switch {
	case item.kind == messageItem:
		r.compare("the deltas of a text", item.streamed(), "its finished item", textOf(done))
	case item.kind == reasoningItem && item.streamed() != "" && textOf(done) != "":
		r.compare("the deltas of the reasoning", item.streamed(), "its finished item", map[bool]string{true: joinTexts(done.Get("summary")), false: textOf(done)}[item.text.Len() == 0])
	case item.kind == callItem && item.hasDeltas:
		r.compare("the deltas of a call's arguments", compact(item.streamed()), "its finished item", compact(textOf(done)))
	}
	for _, key := range []string{"call_id", "name"} {
		if was := item.added.Get(key).Str; was != "" && was != done.Get(key).Str {
			r.framing.breach("the %s of a call changes between its added and its finished item", key)
		}
	}
}

// compare leaves white space at the ends to the server, which may trim a text once it has all of it.
func (r *responsesReader) compare(first, a, second, b string) {
	if strings.TrimSpace(a) != strings.TrimSpace(b) {
		r.framing.breach("%s and %s differ: %.60q against %.60q", first, second, a, b)
	}
}

func compact(arguments string) string {
	if value, valid := parseJSON(arguments); valid {
		return value.Get("@ugly").Raw
	}
	return arguments
}

// end takes the reply from the items, as Codex does, and holds the final response to them.
func (r *responsesReader) end() {
	items, raws := make([]gjson.Result, len(r.items)), []string{}
	for i, item := range r.items {
		switch items[i] = item.added; {
		case item.done.Exists():
			items[i], raws = item.done, append(raws, item.done.Raw)
		case !item.added.Exists() && slices.Contains([]string{messageItem, reasoningItem, callItem}, item.kind):
			items[i] = gjson.Parse(`{"type":"` + item.kind + `"}`)
		}
	}
	said := turnOf(items, func(i int) string {
		if item := r.items[i]; item.kind != callItem || !item.done.Exists() {
			return cmp.Or(item.streamed(), textOf(items[i]))
		}
		return textOf(items[i])
	})
	r.say(said)
	if r.reply.Output = "[" + strings.Join(raws, ",") + "]"; !r.final.Exists() {
		if r.unreadable = true; r.reply.Error == nil {
			r.defect("the stream ends without response.completed, response.incomplete or response.failed")
		}
		return
	}
	response := r.final.Get("response")
	r.conclude(response, strings.TrimPrefix(r.final.Get("type").Str, "response."))
	// A limit may fall inside markup that the stream holds back, or a call that it has begun.
	cut := r.reply.FinishReason == "length"
	if len(raws) < len(r.items) && !cut {
		r.framing.breach("an item is added and never done")
	}
	if !response.Get("output").IsArray() {
		r.framing.note("the final response has no output")
		return
	}
	final := r.readOutput(response)
	if !cut || !strings.HasPrefix(strings.TrimSpace(final.text), strings.TrimSpace(said.text)) {
		r.compare("the streamed text", said.text, "the final response", final.text)
	}
	if cut {
		return
	}
	if final.thought != "" && said.thought != "" {
		r.compare("the streamed reasoning", said.thought, "the final response", final.thought)
	}
	if !slices.EqualFunc(said.calls, final.calls, func(a, b ToolCall) bool { return a.Name == b.Name && compact(a.Arguments) == compact(b.Arguments) }) {
		r.framing.breach("the final response has other calls than were streamed")
	} else if !slices.EqualFunc(said.calls, final.calls, func(a, b ToolCall) bool { return a.ID == b.ID }) {
		r.framing.breach("the final response gives a call another call_id than was streamed")
	}
	if slices.ContainsFunc(response.Get("output.#.id").Array(), func(id gjson.Result) bool { return id.Str != "" && r.byID[id.Str] == nil }) {
		r.framing.note("the final response has items under other ids than were streamed")
	}
}
