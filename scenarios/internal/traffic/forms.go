package traffic

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/wire/translate"
)

const accepted = `an entry is a request for chat completions or Messages ("messages") or for Responses ("input"), ` +
	`a row with a "prompt", or a BFCL entry ("question" and "function")`

// unsayable is the error of a sound entry that no chat request stands for. The file goes on without it.
type unsayable struct{ error }

// readRequest takes an entry of any form, bare or wrapped as in a batch or a result of K2-Vendor-Verifier, and makes a chat request of it.
func readRequest(raw []byte, line int) (Request, error) {
	const longestID = 60
	entry := gjson.ParseBytes(raw)
	request, body := Request{Label: fmt.Sprintf("line %d", line)}, entry
	for _, key := range []string{"params", "body", "request"} {
		if inner := entry.Get(key); inner.IsObject() && !entry.Get("messages").Exists() && (key != "params" || inner.Get("messages").Exists()) {
			body = inner
		}
	}
	if id := entry.Get("[custom_id,id].0").String(); id != "" {
		request.Label += " (" + printable.Line(printable.Shorten(id, longestID)) + ")"
	}
	switch {
	case !utf8.Valid(raw):
		return request, errors.New("this is not UTF-8, nor UTF-16 with a byte order mark")
	case !entry.IsObject():
		return request, fmt.Errorf("found %s and no JSON object; %s", printable.Line(printable.Shorten(entry.Get("@ugly").Raw, longestID)), accepted)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(body.Raw)); err != nil {
		return request, err
	}
	chat, err := toChat(entry, gjson.ParseBytes(compact.Bytes()))
	if err == nil {
		request.Body, err = tidied(chat)
	}
	return request, err
}

func toChat(entry, body gjson.Result) ([]byte, error) {
	url, _, _ := strings.Cut(entry.Get("url").Str, "?")
	has := func(key string) bool { return body.Get(key).Exists() }
	switch isChat := strings.HasSuffix(url, "/chat/completions"); {
	case !has("messages") && entry.Get("steps").Exists():
		return nil, ErrScenario
	case strings.HasSuffix(url, "/responses"):
		return translated("Responses", translate.FromResponses, body)
	case strings.HasSuffix(url, "/messages"):
		return translated("Messages", translate.FromMessages, body)
	case url != "" && !isChat && (has("messages") || entry.Get("body").Exists()):
		return nil, fmt.Errorf("found a request for %.60q; only those for /v1/chat/completions, /v1/responses and /v1/messages can be tested", url)
	case has("messages") && !isChat && (entry.Get("params.messages").Exists() || isForMessages(body)):
		return translated("Messages", translate.FromMessages, body)
	case has("messages") || isChat:
		return []byte(body.Raw), nil
	case has("prompt"):
		return fromPrompt(body)
	case has("input") && !has("instruction"):
		return translated("Responses", translate.FromResponses, body)
	case has("question") && (has("function") || has("involved_classes")):
		return fromBFCL(body)
	}
	return nil, fmt.Errorf("found %s; %s%s", keysOf(body), accepted, mistyped(body))
}

// isForMessages goes by what only that API has. A request with none of it means the same in both.
func isForMessages(body gjson.Result) bool {
	found := func(paths string) bool { return len(body.Get(`[`+paths+`].@flatten:{"deep":true}`).Array()) > 0 }
	return found(`system,stop_sequences,tools.#.input_schema,messages.#.content.#.tool_use_id,messages.#.content.#.input,messages.#.content.#.signature`) &&
		!found(`tools.#.function,messages.#.tool_calls,messages.#.tool_call_id,messages.#(role=="system")`)
}

func translated(api string, from func([]byte) ([]byte, []string), body gjson.Result) ([]byte, error) {
	request := []byte(body.Raw)
	for _, label := range []string{"id", "custom_id"} {
		request, _ = sjson.DeleteBytes(request, label) // The paths are valid.
	}
	chat, lost := from(request)
	if lost != nil {
		return nil, unsayable{fmt.Errorf("no chat request can say this of a %s request: %s", api, printable.Line(printable.Shorten(strings.Join(lost, ", "), 200)))}
	}
	return chat, nil
}

// rowFields are the columns of a row that are meant for the server. A data set has many others.
var rowFields = []string{
	"tools", "tool_choice", "parallel_tool_calls", "response_format", "reasoning_effort", "chat_template_kwargs", "stream",
	"temperature", "top_p", "top_k", "seed", "stop", "max_tokens", "max_completion_tokens",
}

func fromPrompt(row gjson.Result) ([]byte, error) {
	var messages []string
	if system := row.Get("[system,system_prompt].0"); system.Str != "" {
		messages = append(messages, message("system", system))
	}
	switch prompt := row.Get("prompt"); {
	case strings.TrimSpace(prompt.Str) != "":
		messages = append(messages, message("user", prompt))
	case prompt.IsArray() && prompt.Get("0").IsObject():
		messages = append(messages, prompt.Raw[1:len(prompt.Raw)-1])
	default:
		return nil, fmt.Errorf(`"prompt" must be text that is not blank, or a list of messages, not %s`, printable.Line(printable.Shorten(prompt.Raw, 60)))
	}
	members := []string{`"messages":[` + strings.Join(messages, ",") + "]"}
	for key, value := range row.ForEach {
		if slices.Contains(rowFields, key.Str) && value.Type != gjson.Null {
			members = append(members, key.Raw+":"+value.Raw)
		}
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

func message(role string, content gjson.Result) string {
	return `{"role":"` + role + `","content":` + content.Raw + "}"
}

// tidied checks a chat request's messages, and drops its model, which is that of whoever recorded it.
func tidied(chat []byte) ([]byte, error) {
	body := gjson.ParseBytes(chat)
	messages := body.Get("messages")
	if !messages.IsArray() || len(messages.Array()) == 0 {
		return nil, errors.New(`a request needs "messages", a list that is not empty` + mistyped(body))
	}
	// The paths here are valid.
	for key := range body.ForEach {
		if key.Str == "model" { // It may be there twice.
			chat, _ = sjson.DeleteBytes(chat, "model")
		}
	}
	for i, message := range messages.Array() {
		switch message.Get("role").Str {
		case "":
			return nil, fmt.Errorf(`message %d needs "role"`, i+1)
		case "_input": // K2-Vendor-Verifier's word.
			chat, _ = sjson.SetBytes(chat, fmt.Sprintf("messages.%d.role", i), "system")
		}
	}
	return chat, nil
}

func keysOf(body gjson.Result) string {
	var keys []string
	for key := range body.ForEach {
		keys = append(keys, fmt.Sprintf("%.30q", key.Str))
	}
	if keys == nil {
		return "an empty object"
	}
	return "an object with " + printable.Shorten(strings.Join(keys, ", "), 200)
}

func mistyped(body gjson.Result) string {
	for key := range body.ForEach {
		for _, meant := range []string{"messages", "prompt", "input"} {
			if key.Str != meant && len(key.Str) < 12 && levenshtein.ComputeDistance(strings.ToLower(key.Str), meant) <= len(meant)/4 {
				return fmt.Sprintf("; is %q meant for %q?", key.Str, meant)
			}
		}
	}
	return ""
}
