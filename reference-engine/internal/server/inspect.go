package server

import (
	"net/http"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

func (s *server) describeModel(w http.ResponseWriter, _ *http.Request) error {
	format, abilities := s.chatFormat(), s.abilities()
	return writeJSON(w, http.StatusOK, struct {
		Info
		Chat       bool        `json:"chat"`
		Dated      bool        `json:"dated"`
		Tools      bool        `json:"tools"`
		Reasoning  bool        `json:"reasoning"`
		StopTokens []int32     `json:"stop_tokens"`
		Markers    []string    `json:"markers"`
		Roles      []string    `json:"roles"`
		ChatFormat chat.Format `json:"chat_format"`
	}{
		s.Info, s.Template != nil, s.Template != nil && s.Template.Dated(), abilities.Calls, abilities.Reasoning,
		list(s.vocabulary.StopTokens()), list(format.Markers), list(format.Roles), format,
	})
}

func (s *server) chatFormat() chat.Format {
	if s.Template != nil {
		return s.Template.Format()
	}
	var format chat.Format
	for id := range int32(s.Tokenizer.Size()) {
		if s.Tokenizer.Kind(id) == tokenizer.Control {
			format.Markers = append(format.Markers, string(s.Tokenizer.Bytes(id)))
		}
	}
	return format
}

func (s *server) listVocabulary(w http.ResponseWriter, _ *http.Request) error {
	tokens := make([][]byte, s.Info.VocabSize)
	hidden := []int32{}
	for id := range int32(len(tokens)) {
		tokens[id] = list(s.vocabulary.Bytes(id))
		if s.vocabulary.Hidden(id) {
			hidden = append(hidden, id)
		}
	}
	return writeJSON(w, http.StatusOK, map[string]any{"tokens": tokens, "control": hidden})
}

func (s *server) tokenize(w http.ResponseWriter, r *http.Request) error {
	f, err := readFields(w, r)
	if err != nil {
		return err
	}
	text := f.text("text")
	options := tokenizer.EncodeOptions{AddSpecial: f.boolean("add_special"), PlainText: f.boolean("plain_text")}
	if f.err != nil {
		return f.err
	}
	options.Continues = !options.AddSpecial // so that the tokens spell the text and nothing more
	tokens, err := s.Tokenizer.Encode(text, options)
	if err != nil {
		return badField("text", "invalid_value", "%v", err)
	}
	return writeJSON(w, http.StatusOK, map[string]any{"tokens": list(tokens)})
}

func (s *server) render(w http.ResponseWriter, r *http.Request) error {
	f, err := readFields(w, r)
	if err != nil {
		return err
	}
	text, tokens, err := s.renderChat(r.Context(), f)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, map[string]any{"text": text, "tokens": list(tokens), "dated": s.Template.Dated()})
}

// list keeps an empty slice from being written as null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
