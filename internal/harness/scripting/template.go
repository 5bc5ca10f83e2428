package scripting

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
	"github.com/inferdiff/inferdiff/internal/text/jsontree"
)

// These stand for texts while a template renders, so that it cannot trim or split them, and their places are known.
const (
	questionMark = "zzQuestionzz"
	thoughtMark  = "zzThoughtzz"
	contentMark  = "zzContentzz"
	valueMark    = "zzValuezz"
	nextMark     = "zzNextzz"
)

type object = map[string]any

// template is the model's chat template, at the end of one request. What it writes for a turn is what the model would say.
type template struct {
	engine  *engineapi.Engine
	request []byte
	// prompt is what follows the last message, up to the reply.
	prompt string
	// idsHoldNames is set for a template that writes a call's id and not its name, as some of Kimi's do.
	idsHoldNames bool
}

func newTemplate(ctx context.Context, engine *engineapi.Engine, request []byte) (t *template, err error) {
	t = &template{engine: engine, request: appendToLast(request, questionMark)}
	t.prompt, err = t.render(ctx)
	// Gemma 4's does so after a call that came with text, and servers mend that in their own ways.
	for _, token := range engine.Description.StopTokens {
		if len(token.Bytes) > 0 && strings.HasSuffix(strings.TrimSpace(t.prompt), string(token.Bytes)) {
			return nil, unwritable("the template opens no turn for the reply")
		}
	}
	return t, err
}

// appendToLast adds to the text of a request's last message.
func appendToLast(request []byte, text string) []byte {
	path := fmt.Sprintf("messages.%d.content", gjson.GetBytes(request, "messages.#").Int()-1)
	if parts := gjson.GetBytes(request, path); parts.IsArray() {
		path += fmt.Sprintf(".%d.text", max(0, len(parts.Array())-1))
	}
	return withField(request, path, jsontree.Quote(gjson.GetBytes(request, path).Str+text))
}

func withField(request []byte, path, value string) []byte {
	changed, err := sjson.SetRawBytes(request, path, []byte(value))
	if err != nil {
		return request // It has no messages, which the engine will say.
	}
	return changed
}

func encode(value any) string {
	data, _ := json.Marshal(value) // It holds only strings and valid JSON.
	return string(data)
}

// render returns what follows the request's last message: the opening of a reply, or else some more messages.
func (t *template) render(ctx context.Context, more ...object) (string, error) {
	request := t.request
	for _, message := range more {
		request = withField(withField(request, "messages.-1", encode(message)), "add_generation_prompt", "false")
	}
	prompt, err := t.engine.Render(ctx, request)
	if refusal, refused := errors.AsType[*engineapi.Refusal](err); refused {
		return "", unwritable("the template refuses the conversation: %.200s", refusal.Message)
	} else if err != nil {
		return "", err
	}
	at := strings.LastIndex(prompt.Text, questionMark)
	if at < 0 {
		return "", unwritable("the template leaves out the last message, where the script would stand")
	}
	return prompt.Text[at+len(questionMark):], nil
}

func (t *template) callID(index int, name string) string {
	if t.idsHoldNames {
		return fmt.Sprintf("functions.%s:%d", name, index)
	}
	return fmt.Sprintf("said%05d", index) // Mistral's templates take only nine letters and digits.
}

func (t *template) message(turn history.Turn) object {
	message := object{"role": "assistant", "content": turn.Content}
	if turn.Reasoning != "" {
		message["reasoning_content"] = turn.Reasoning
	}
	var calls []object
	for i, call := range turn.Calls {
		calls = append(calls, object{"id": t.callID(i, call.Name), "type": "function", "function": call})
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	return message
}

// write returns what the model says for a turn, and the token that ends it if the template writes one.
func (t *template) write(ctx context.Context, turn history.Turn) (text, end string, _ error) {
	turn, numbers := withPlainNumbers(turn)
	whole, err := t.render(ctx, t.message(turn))
	if err == nil && len(turn.Calls) > 0 && !t.idsHoldNames && !strings.Contains(whole, turn.Calls[0].Name) && strings.Contains(whole, t.callID(0, "")) {
		t.idsHoldNames = true
		whole, err = t.render(ctx, t.message(turn))
	}
	if err != nil {
		return "", "", err
	}
	text, end, _ = t.cutAtEnd(t.reply(whole, turn.Reasoning))
	// DeepSeek R1's template closes the calls only if there are several.
	tags := t.engine.ChatFormat.CallTags()
	if i := slices.IndexFunc(tags, func(c history.Tags) bool { return c.Close != "" && strings.HasPrefix(text, c.Open) }); i >= 0 && !strings.Contains(text, tags[i].Close) {
		text += tags[i].Close
	}
	return numbers.Replace(text), end, nil
}

var plainNumber = regexp.MustCompile(`^-?\d{1,6}$`)

// withPlainNumbers hides the spelling of numbers from the template, which would make its own, and returns what puts it back.
func withPlainNumbers(turn history.Turn) (history.Turn, *strings.Replacer) {
	const first = 770_100_000
	var spellings []string
	turn.Calls = slices.Clone(turn.Calls)
	for i := range turn.Calls {
		for _, place := range jsontree.Places(turn.Calls[i].Arguments) {
			if place.Value.Type == gjson.Number && !plainNumber.MatchString(place.Value.Raw) {
				plain := fmt.Sprint(first + len(spellings))
				turn.Calls[i].Arguments, spellings = jsontree.With(turn.Calls[i].Arguments, place.Path, plain), append(spellings, plain, place.Value.Raw)
			}
		}
	}
	return turn, strings.NewReplacer(spellings...)
}

// reply takes the prompt off a past turn. The two may differ in their reasoning, which the prompt can open or close.
func (t *template) reply(whole, reasoning string) string {
	shared := t.prompt
	for !strings.HasPrefix(whole, shared) {
		shared = shared[:len(shared)-1]
	}
	if tag := strings.LastIndexAny(shared, "<["); shared != t.prompt && tag > strings.LastIndexAny(shared, ">]") {
		shared = shared[:tag]
	}
	text := whole[len(shared):]
	for _, tags := range t.engine.ChatFormat.ReasoningTags() {
		opened := tags.Open != "" && strings.HasSuffix(strings.TrimSpace(t.prompt), tags.Open)
		thought, answer, closes := strings.Cut(text, tags.Close)
		if answer = strings.TrimLeft(answer, "\n"); !closes {
			answer = text
		}
		switch {
		case opened && closes && shared == t.prompt && strings.Contains(thought, reasoning):
			return text
		case opened:
			_, closing, _ := strings.Cut(strings.TrimSuffix(tags.Example, "ANSWER"), "THOUGHT")
			return reasoning + cmp.Or(closing, tags.Close) + answer
		case strings.Contains(t.prompt[len(shared):], tags.Close):
			return answer
		}
	}
	return text
}

// cutAtEnd divides a text at the first token that ends a turn.
func (t *template) cutAtEnd(text string) (before, end, after string) {
	before = text
	for _, token := range t.engine.Description.StopTokens {
		if at := strings.Index(text, string(token.Bytes)); at >= 0 && at < len(before) && len(token.Bytes) > 0 {
			before, end, after = text[:at], string(token.Bytes), text[at+len(token.Bytes):]
		}
	}
	return before, end, after
}

var sampleCall = history.Call{Name: "zzToolzz", Arguments: `{"zzKeyzz":"` + valueMark + `"}`}

// following returns the token that ends a turn when another message follows, and the markup between that and the message's text.
func (t *template) following(ctx context.Context, afterCall bool) (end, markup string, _ error) {
	turn, next := history.Turn{Content: valueMark}, object{"role": "user", "content": nextMark}
	if afterCall {
		turn = history.Turn{Calls: []history.Call{sampleCall}}
		next = object{"role": "tool", "tool_call_id": t.callID(0, sampleCall.Name), "name": sampleCall.Name, "content": nextMark}
	}
	whole, err := t.render(ctx, t.message(turn), next)
	if _, lacks := errors.AsType[*Lack](err); err != nil && !lacks {
		return "", "", err
	}
	_, whole, _ = strings.Cut(whole, valueMark)
	whole, _, _ = strings.Cut(whole, nextMark)
	if _, end, markup = t.cutAtEnd(whole); end == "" {
		end, _ = t.engine.Spell([]int32{t.engine.Puppet.End})
		markup = "\nuser\n"
	}
	return end, markup, nil
}
