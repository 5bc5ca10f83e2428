package history

import (
	"encoding/json"
	"errors"
	"slices"
)

// Script is what a puppet was told to say in an exchange, and what that means by the model's chat template.
type Script struct {
	// Say is the reply as a scenario's step writes it, and Request the request before the script was put in.
	Say     json.RawMessage `json:"say"`
	Request Bytes           `json:"request"`

	// Text is all that the model says, with the token that ends its turn. IDs are its tokens, and Sizes their lengths in bytes.
	Text  Bytes   `json:"text"`
	IDs   []int32 `json:"ids"`
	Sizes []int   `json:"sizes"`
	// Then is the next message, which the model goes on to if it is not stopped. ThenIDs has that and its markup.
	Then    string  `json:"then,omitempty"`
	ThenIDs []int32 `json:"then_ids,omitempty"`

	// Turn is what the text must be read as, unless Doubtful says why it need not be. Words must come back even then.
	Turn     Turn     `json:"turn"`
	Doubtful string   `json:"doubtful,omitempty"`
	Words    []string `json:"words,omitempty"`
	// Broken marks a call that is malformed on purpose, whose start a stream may have sent.
	Broken bool `json:"broken,omitempty"`
	// Alike has the other values that the template writes as it does the turn's.
	Alike []Reading `json:"alike,omitempty"`
	// ReasoningAt and ContentAt are where those stand in Text, or -1 if that is not known.
	ReasoningAt int `json:"reasoning_at"`
	ContentAt   int `json:"content_at"`

	// Suffix is the number of tokens that the server puts after the last message, and OwnSuffix the template's.
	Suffix    int `json:"suffix"`
	OwnSuffix int `json:"own_suffix"`
	// OwnPrompt is the template's count of the prompt, for a server that ignores or refuses its switch for thinking, and else 0.
	OwnPrompt int `json:"own_prompt,omitempty"`
	// Rendering is nil unless the case checks the prompt, and the server shows it.
	Rendering *Rendering `json:"rendering,omitempty"`
	// Inline is set if the server leaves reasoning in the content. StopsOnCalls is set if it gives "stop" as the finish
	// reason of a call, and another case reports that.
	Inline       bool `json:"inline,omitempty"`
	StopsOnCalls bool `json:"stops_on_calls,omitempty"`
	// FailedControl says which plain reply did not come back before this one was sent. One case reports each.
	FailedControl string `json:"failed_control,omitempty"`
}

// Rendering is the prompt of a request without its script, as the server makes it and as the template does.
type Rendering struct {
	Server   Bytes `json:"server"`
	Template Bytes `json:"template"`
}

// Turn is an assistant's message.
type Turn struct {
	Reasoning string `json:"reasoning,omitempty"`
	Content   string `json:"content,omitempty"`
	Calls     []Call `json:"calls,omitempty"`
}

// Reading is a value, as JSON, at a place in a call's arguments. It is "" for one that is left out.
type Reading struct {
	Call  int      `json:"call"`
	Path  []string `json:"path"`
	Value string   `json:"value"`
}

// Spelled returns the text of the first tokens.
func (s *Script) Spelled(tokens int) string {
	length := 0
	for _, size := range s.Sizes[:max(0, min(tokens, len(s.Sizes)))] {
		length += size
	}
	return string(s.Text[:length])
}

// check takes nil too.
func (s *Script) check() error {
	if s == nil {
		return nil
	}
	length := 0
	for _, size := range s.Sizes {
		if length += size; size < 0 || size > len(s.Text) {
			return errors.New("a token of the script has an impossible size")
		}
	}
	if len(s.IDs) == 0 || len(s.IDs) != len(s.Sizes) || length != len(s.Text) {
		return errors.New("the script's tokens do not spell its text")
	}
	if slices.ContainsFunc(s.Alike, func(r Reading) bool { return r.Call < 0 || r.Call >= len(s.Turn.Calls) }) {
		return errors.New("the script has a value of a call that it lacks")
	}
	return nil
}
