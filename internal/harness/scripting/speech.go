package scripting

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
	"github.com/inferdiff/inferdiff/scenarios"
)

// speak works out a reply's tokens, and what a server must make of them.
func (t *template) speak(ctx context.Context, m *markup, say scenarios.Say) (script history.Script, err error) {
	if say, err = m.fillIn(say); err != nil {
		return script, err
	}
	script = history.Script{Turn: history.Turn{Reasoning: say.Reasoning, Content: say.Content}, Then: say.Then, ReasoningAt: -1, ContentAt: -1}
	texts := []string{say.Reasoning, say.Content}
	for _, call := range say.Calls {
		script.Turn.Calls, texts = append(script.Turn.Calls, history.Call{Name: call.Name, Arguments: string(call.Arguments)}), append(texts, call.After)
	}
	texts = append(texts, textsOf(script.Turn.Calls)...)
	if _, end, _ := t.cutAtEnd(strings.Join(texts, "\n")); end != "" {
		return script, unwritable("%s would end the turn before the reply does", end)
	}

	text, end, rest := t.cutAtEnd(say.Raw)
	switch {
	case say.Raw == "":
		if text, end, err = t.writeTurn(ctx, say, &script); err != nil {
			return script, err
		}
		script.Doubtful = cmp.Or(script.Doubtful, m.doubt(script.Turn))
	case say.Reasoning+say.Content == "" && say.Calls == nil:
		script.Doubtful, texts = "the text is raw", []string{text}
	}
	offered := gjson.GetBytes(t.request, "tools.#.function.name").Array()
	for _, call := range say.Calls {
		if !slices.ContainsFunc(offered, func(name gjson.Result) bool { return name.Str == call.Name }) {
			script.Doubtful = "the request offers no such tool"
		}
	}
	if script.Broken = say.Without+say.UpTo != ""; script.Broken {
		if text, err = damage(text, say); err != nil {
			return script, err
		}
		script.Doubtful = "the turn is broken on purpose"
	}
	script.Words = m.words(text, texts...)

	var usualEnd, opening string
	if end == "" || say.Then != "" {
		if usualEnd, opening, err = t.following(ctx, say.Calls != nil); err != nil {
			return script, err
		}
	}
	if script.Then = cmp.Or(script.Then, rest); say.Then != "" {
		rest = opening + say.Then
	}
	script.Text = history.Bytes(text + cmp.Or(end, usualEnd))
	return script, t.tokenize(ctx, &script, rest, say.Tokens)
}

// writeTurn has the template write all of a turn, and notes in the script where its texts stand and what else they could mean.
func (t *template) writeTurn(ctx context.Context, say scenarios.Say, script *history.Script) (text, end string, err error) {
	marked := history.Turn{Calls: script.Turn.Calls}
	if say.Reasoning != "" {
		marked.Reasoning = thoughtMark
	}
	if say.Content != "" {
		marked.Content = contentMark
	}
	if text, end, err = t.write(ctx, marked); err != nil {
		return "", "", err
	}
	if !strings.Contains(text, marked.Reasoning) && marked.Calls == nil {
		text = t.withReasoningOfCall(ctx, text)
	}
	switch {
	case !strings.Contains(text, marked.Reasoning):
		return "", "", &Lack{history.FeatureReasoning, "the template writes no reasoning in such a turn"}
	case !strings.Contains(text, marked.Content):
		return "", "", unwritable("the template writes no text beside a call")
	}
	if marked.Content != "" && marked.Calls != nil {
		if _, after, _ := strings.Cut(text, contentMark); !strings.Contains(after, marked.Calls[0].Name) {
			return "", "", unwritable("the template does not write a call after text")
		}
		if other, _, _ := t.write(ctx, history.Turn{Reasoning: contentMark, Calls: marked.Calls}); other == text {
			return "", "", unwritable("the template writes text before a call as reasoning")
		}
	}
	if text, err = t.checkCalls(ctx, text, marked, say, script); err != nil {
		return "", "", err
	}
	script.ReasoningAt = strings.Index(text, thoughtMark)
	text = strings.Replace(text, thoughtMark, say.Reasoning, 1)
	script.ContentAt = strings.Index(text, contentMark)
	script.Alike, err = t.alike(ctx, marked.Calls)
	return strings.Replace(text, contentMark, say.Content, 1), end, err
}

// withReasoningOfCall is for a template that keeps a past turn's reasoning only before a call, as Gemma 4's does.
func (t *template) withReasoningOfCall(ctx context.Context, text string) string {
	call, _, _ := t.write(ctx, history.Turn{Reasoning: thoughtMark, Calls: []history.Call{sampleCall}}) // Then there is none to take.
	for _, tags := range t.engine.ChatFormat.ReasoningTags() {
		if block, _, closes := strings.Cut(call, tags.Close); closes && strings.Contains(block, thoughtMark) {
			if _, answer, found := strings.Cut(text, tags.Close); found {
				text = answer
			}
			return block + tags.Close + text
		}
	}
	return text
}

// checkCalls makes sure that each call adds to the text, and puts in what the model says between them.
func (t *template) checkCalls(ctx context.Context, text string, marked history.Turn, say scenarios.Say, script *history.Script) (string, error) {
	longer := text
	for i := range slices.Backward(marked.Calls) {
		if i == 0 && strings.Contains(longer, say.Calls[0].Name) {
			break
		}
		marked.Calls = marked.Calls[:i]
		shorter, _, err := t.write(ctx, marked)
		if _, lacks := errors.AsType[*Lack](err); err != nil && !lacks {
			return "", err
		}
		switch {
		case shorter == longer || !strings.Contains(longer, say.Calls[i].Name):
			return "", unwritable("the template does not write call %d of such a turn", i+1)
		case say.Calls[i-1].After == "":
		case !strings.HasPrefix(longer, shorter):
			return "", unwritable("the format has no place for text between calls")
		default:
			text, script.Doubtful = shorter+"\n"+say.Calls[i-1].After+text[len(shorter):], "no template writes text between calls"
		}
		longer = shorter
	}
	return text, nil
}

func damage(text string, say scenarios.Say) (string, error) {
	at := strings.LastIndex(text, say.Without)
	if at < 0 {
		return "", unwritable("the turn has no %q to leave out", say.Without)
	}
	text = text[:at] + text[at+len(say.Without):]
	if at = strings.Index(text, say.UpTo); at < 0 {
		return "", unwritable("the turn has no %q to end after", say.UpTo)
	} else if say.UpTo != "" {
		text = text[:at+len(say.UpTo)]
	}
	return text, nil
}

func (t *template) tokenize(ctx context.Context, script *history.Script, then, spelling string) (err error) {
	if script.IDs, err = t.engine.Sayable(ctx, string(script.Text)); err == nil && then != "" {
		script.ThenIDs, err = t.engine.Sayable(ctx, then)
	}
	if spelling != "" {
		script.IDs = t.engine.Respell(script.IDs, spelling == "bytes")
	}
	for _, id := range script.IDs {
		piece, _ := t.engine.Spell([]int32{id})
		script.Sizes = append(script.Sizes, len(piece))
	}
	return unsayable(err)
}

// unsayable takes the engine's refusal of a reply, as of one that is too long, for a lack.
func unsayable(err error) error {
	if refusal, refused := errors.AsType[*engineapi.Refusal](err); refused {
		return unwritable("the puppet cannot say the reply: %.200s", refusal.Message)
	}
	return err
}
