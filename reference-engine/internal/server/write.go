package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

// writeTimeout bounds each write, because a stream whose client stops reading holds a seat.
const writeTimeout = 30 * time.Second

// encode returns a value as one line of JSON, with its newline and with markers left readable.
func encode(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("encoding the reply: %w", err)
	}
	return buffer.Bytes(), nil
}

// writeJSON sends a whole reply. It fails only before it has written anything.
func writeJSON(w http.ResponseWriter, status int, value any) error {
	body, err := encode(value)
	if err != nil {
		return err
	}
	writePieces(w, status, body)
	return nil
}

// writePieces sends JSON that is already encoded.
func writePieces(w http.ResponseWriter, status int, pieces ...[]byte) {
	length := 0
	for _, piece := range pieces {
		length += len(piece)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(length))
	w.WriteHeader(status)
	for _, piece := range pieces {
		if flush(w, piece) != nil {
			return // A client that has gone cannot be told so.
		}
	}
}

// stream sends server-sent events. It opens with the first, so that a failure before that still has a status code.
type stream struct {
	w      http.ResponseWriter
	named  bool                  // each event has its type for a name
	send   func(string) []string // see Plan.Send
	opened bool
	err    error // the first, after which nothing is sent
}

func (s *stream) write(value any) {
	line, err := encode(value)
	if err != nil {
		s.err = cmp.Or(s.err, err)
		return
	}
	events := []string{string(bytes.TrimSpace(line))}
	if s.send != nil {
		events = s.send(events[0])
	}
	for _, event := range events {
		s.writeData(event)
	}
}

func (s *stream) writeData(data string) {
	if !s.opened {
		s.opened = true
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.Header().Set("Cache-Control", "no-cache")
	}
	var name []byte
	if s.named {
		name = fmt.Appendf(nil, "event: %s\n", gjson.Get(data, "type").Str)
	}
	if s.err == nil {
		s.err = flush(s.w, fmt.Appendf(name, "data: %s\n\n", data))
	}
}

func flush(w http.ResponseWriter, data []byte) error {
	controller := http.NewResponseController(w)
	if err := controller.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	if _, err := w.Write(data); err != nil {
		return err
	}
	return controller.Flush()
}
