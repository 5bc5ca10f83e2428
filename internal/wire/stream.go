package wire

import (
	"iter"
	"strings"
)

const doneMarker = "[DONE]"

// event is a server-sent event whose lines are still being gathered.
type event struct {
	name string
	data []string
}

// readStream follows the server-sent events standard, except that it also
// reads a last event that no blank line ends.
func (a *assembler) readStream(text string) {
	a.reply.Streamed = true
	var pending event
	for line := range lines(text) {
		line = strings.TrimLeft(line, " \t") // some servers keep a connection alive with spaces
		field, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		switch {
		case line == "":
			a.readEvent(pending)
			pending = event{data: pending.data[:0]}
		case field == "data":
			pending.data = append(pending.data, value)
		case field == "event":
			pending.name = value
		case field == "error":
			a.fail(eventError(value))
		case !isFieldName(field):
			a.readEvent(pending)
			pending = event{data: pending.data[:0]}
			a.readStrayLine(line)
		}
	}
	a.readEvent(pending)
	a.protocol.end()
}

// lines splits at LF, CRLF and a lone CR.
func lines(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for text != "" {
			end := strings.IndexAny(text, "\r\n")
			if end < 0 {
				yield(text)
				return
			}
			if !yield(text[:end]) {
				return
			}
			if strings.HasPrefix(text[end:], "\r\n") {
				end++
			}
			text = text[end+1:]
		}
	}
}

// isFieldName is true of comments (an empty name) and of fields that clients skip. The standard allows any
// name, but a line that starts with a time or a sentence is a crash's output.
func isFieldName(field string) bool {
	for i, b := range []byte(field) {
		if !isLetter(b) && b != '-' && b != '_' && (i == 0 || !isDigitOrPoint(b)) {
			return false
		}
	}
	return true
}

func (a *assembler) readEvent(pending event) {
	data := strings.TrimSpace(strings.Join(pending.data, "\n"))
	switch {
	case data == "" || pending.name == "ping":
	case pending.name == "error":
		a.fail(eventError(data))
	case a.readData(pending.name, data):
	case len(pending.data) > 1 && a.readData(pending.name, strings.TrimSpace(pending.data[0])):
		// Clients that read line by line cope with this; those that follow the standard do not.
		a.defect("events are not separated by blank lines")
		for _, line := range pending.data[1:] {
			a.readEvent(event{data: []string{line}})
		}
	default:
		a.readUnparsable(data, "an event is not a JSON object: %q")
	}
}

// readData reports whether data was a chunk or the end marker.
func (a *assembler) readData(name, data string) bool {
	if data == doneMarker {
		a.reply.Done = true
		return true
	}
	chunk, valid := parseJSON(data)
	if !valid || !chunk.IsObject() {
		return false
	}
	switch {
	case !a.reply.Done:
		a.protocol.event(name, chunk)
	case chunk.Get("choices.0").Exists():
		a.defect("the stream goes on after %s, where clients stop reading", doneMarker)
	default:
		a.fail(shapedError(chunk))
	}
	return true
}

// readStrayLine reads a line that belongs to no event. A server that fails in
// mid-stream may write its usual error body there.
func (a *assembler) readStrayLine(line string) {
	if object, valid := parseJSON(line); valid {
		a.fail(shapedError(object))
	}
	a.readUnparsable(line, "the stream has a line outside any event: %q")
}

func (a *assembler) readUnparsable(text, complaint string) {
	a.fail(malformedError(text))
	// After an error, unparsable text is usually the rest of its unescaped message.
	if a.reply.Error == nil {
		a.defect(complaint, excerpt(text))
	}
}
