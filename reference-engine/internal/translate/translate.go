// Package translate has what the Responses and Messages APIs share. Each turns its request into a chat request, and
// the chat reply into its own, so one request has one prompt and one reply on every API.
package translate

import (
	"encoding/base64"
	"strings"
)

// Object is a JSON object that is sent.
type Object = map[string]any

// Call is a tool call. Its arguments are in the fragments that a stream sends.
type Call struct {
	ID, Name  string
	Arguments []string
}

// Usage counts tokens as the chat API does: Prompt includes Cached, and Output includes Reasoning.
type Usage struct {
	Prompt, Cached, Output, Reasoning int
}

// Ending is why a reply ended.
type Ending struct {
	Calls      bool   // to have its calls answered
	Cut        bool   // at its token limit, or at the end of the context
	StopString string // "" unless one ended it
	Usage      Usage
}

// Reply writes one API's reply. Streamed or not it makes the same calls to send, so the events add up to what End returns.
type Reply interface {
	// Begin comes first. send is done with an event when it returns.
	Begin(send func(event Object), usage Usage)
	// Reasoning and Text are never given "".
	Reasoning(text string)
	Text(text string)
	Call(Call)
	End(Ending) Object
	// Fail takes the place of End.
	Fail(status int, message string)
}

const sealPrefix = "inferdiff:"

// Seal puts reasoning in the opaque form that clients send back. It is no secret.
func Seal(reasoning string) string {
	return base64.StdEncoding.EncodeToString([]byte(sealPrefix + reasoning))
}

// Unseal returns "" for what another server has sealed.
func Unseal(sealed string) string {
	text, err := base64.StdEncoding.DecodeString(sealed)
	if reasoning, ours := strings.CutPrefix(string(text), sealPrefix); ours && err == nil {
		return reasoning
	}
	return ""
}
