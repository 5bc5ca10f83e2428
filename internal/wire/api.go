package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/wire/translate"
)

// API is a protocol in which a chat request is sent and answered. Its zero value is chat completions.
type API string

// OpenAI's chat completions and Responses, and Anthropic's Messages.
const (
	Chat      API = ""
	Responses API = "responses"
	Messages  API = "messages"
)

// APINames lists the names that APINamed knows.
func APINames() []string { return []string{Chat.String(), Responses.String(), Messages.String()} }

// APINamed takes one of APINames, or "" for chat.
func APINamed(name string) API {
	if name == Chat.String() {
		return Chat
	}
	return API(name)
}

func (api API) String() string { return cmp.Or(string(api), "chat") }

// Path is the API's route, below /v1.
func (api API) Path() string {
	switch api {
	case Responses:
		return "/responses"
	case Messages:
		return "/messages"
	}
	return "/chat/completions"
}

// CountPath is the route that counts a request's prompt, or "".
func (api API) CountPath() string {
	return map[API]string{Responses: "/responses/input_tokens", Messages: "/messages/count_tokens"}[api]
}

// URL returns the API's on the server that has the given one for chat completions.
func (api API) URL(chatURL string) string {
	return strings.TrimSuffix(chatURL, Chat.Path()) + api.Path()
}

// Headers are those that the API demands of every request, as "Name: value".
func (api API) Headers() []string {
	if api == Messages {
		return []string{"Anthropic-Version: 2023-06-01"}
	}
	return nil
}

// KeyHeader is where the API wants a key besides the bearer token, which some servers read on every route, or "".
func (api API) KeyHeader() string {
	if api == Messages {
		return "X-Api-Key"
	}
	return ""
}

// Encode writes a chat request for the API, and names what the API cannot say and was left out.
func (api API) Encode(chat []byte) (body []byte, unsaid []string) {
	switch api {
	case Responses:
		return translate.ToResponses(chat)
	case Messages:
		return translate.ToMessages(chat)
	}
	return chat, nil
}

// Ends reports whether an event of a type is the last of a stream. Chat streams have [DONE] for that.
func (api API) Ends(eventType string) bool {
	return api == Messages && eventType == "message_stop" ||
		api == Responses && slices.Contains([]string{"response.completed", "response.incomplete", "response.failed"}, eventType)
}
