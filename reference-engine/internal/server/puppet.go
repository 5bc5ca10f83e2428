package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/script"
)

// script gives the text with which a chat request's last message must end for a puppet to say a reply.
func (s *server) script(w http.ResponseWriter, r *http.Request) error {
	puppet := s.Info.Puppet
	if puppet == nil {
		return failure(http.StatusBadRequest, "not_a_puppet", "the model is no puppet: make one with inferdiff puppet")
	}
	f, err := readFields(w, r)
	if err != nil {
		return err
	}
	suffix := f.integer("suffix", 0, 0, puppet.Capacity)
	letters := script.Letters(f.integer("count", 0, 1, puppet.Capacity))
	reply := s.readScripted(f, letters)
	if f.err != nil {
		return f.err
	}
	if !f.has("suffix") && !f.has("count") {
		if suffix, err = s.ownSuffix(r.Context(), f); err != nil {
			return err
		}
	}
	text, err := puppet.Write(reply, suffix)
	if err != nil {
		return badField("reply", "reply_too_long", "%v", err)
	}
	return writeJSON(w, http.StatusOK, struct {
		Script  string  `json:"script"`
		Tokens  []int32 `json:"tokens"`
		Suffix  int     `json:"suffix"`
		Letters string  `json:"letters,omitempty"`
	}{text, list(reply), suffix, letters})
}

// readScripted returns the tokens of the letters, and then those of the reply.
func (s *server) readScripted(f *fields, letters string) []int32 {
	counting, err := script.Spell(s.Tokenizer, letters)
	if err != nil {
		f.fail(badField("count", "invalid_value", "%v", err))
	}
	var reply []int32
	switch value := f.get("reply"); {
	case value.IsArray():
		reply = f.tokens("reply", value, s.Info.Puppet.Sayable)
	case value.Type == gjson.String:
		if reply, err = s.Info.Puppet.Encode(s.Tokenizer, value.Str); err != nil {
			f.fail(badField("reply", "invalid_value", "%v", err))
		}
	case f.has("reply") || letters == "":
		f.reject("reply", "a string or a list of token ids", value)
	}
	return slices.Concat(counting, reply)
}

// ownSuffix counts the tokens that the model's template puts after the text of the request's last message.
func (s *server) ownSuffix(ctx context.Context, f *fields) (int, error) {
	request := f.get("request")
	messages := request.Get("messages")
	if !messages.IsArray() || len(messages.Array()) == 0 {
		f.reject("request", "a chat request with messages, unless there is a suffix", request)
		return 0, f.err
	}
	path := fmt.Sprintf("messages.%d.content", len(messages.Array())-1)
	if parts := request.Get(path); parts.IsArray() {
		path += fmt.Sprintf(".%d.text", max(0, len(parts.Array())-1))
	}
	// Earlier messages may have scripts too, but never these two words together.
	mark := script.Word(1, 0) + script.Word(0, 0)
	body, err := sjson.SetBytes([]byte(request.Raw), path, request.Get(path).Str+mark)
	if err != nil {
		return 0, badField("request", "invalid_value", "%s must be text", path)
	}
	text, prompt, err := s.renderBody(ctx, body)
	if err != nil {
		return 0, err
	}
	if !strings.Contains(text, mark) {
		return 0, badField("request", "invalid_conversation", "the chat template leaves out the end of the last message, where the script would stand")
	}
	slices.Reverse(prompt)
	return slices.IndexFunc(prompt, func(id int32) bool { return int(id) >= s.Info.Puppet.Sayable }), nil
}
