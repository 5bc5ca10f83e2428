package engineapi

import (
	"context"
	"encoding/json"
	"slices"
)

// Puppet describes a model that says what its prompt spells out.
type Puppet struct {
	// End is the token with which it ends a turn where a script does not.
	End int32 `json:"end_token"`
}

// Script is the text with which a request's last message must end for a puppet to say some tokens.
type Script struct {
	Text   string  `json:"script"`
	Tokens []int32 `json:"tokens"`
	// Suffix is the number of tokens that it allows for between itself and the reply.
	Suffix int `json:"suffix"`
	// Letters is what a script that counts would have the puppet say after no suffix. Each token of the suffix takes the first away.
	Letters string `json:"letters"`
}

func (e *Engine) script(ctx context.Context, input map[string]any) (script Script, err error) {
	err = e.call(ctx, "script", input, &script)
	return script, err
}

// Script has a puppet say tokens after a suffix.
func (e *Engine) Script(ctx context.Context, reply []int32, suffix int) (Script, error) {
	return e.script(ctx, map[string]any{"reply": reply, "suffix": suffix})
}

// CountingScript measures a suffix of fewer than so many tokens.
func (e *Engine) CountingScript(ctx context.Context, most int) (Script, error) {
	return e.script(ctx, map[string]any{"count": most})
}

// Suffix counts the tokens that the model's template puts after a request's last message.
func (e *Engine) Suffix(ctx context.Context, request []byte) (int, error) {
	script, err := e.script(ctx, map[string]any{"reply": ".", "request": json.RawMessage(request)})
	return script.Suffix, err
}

// Sayable returns the tokens with which a puppet says a text.
func (e *Engine) Sayable(ctx context.Context, text string) ([]int32, error) {
	script, err := e.script(ctx, map[string]any{"reply": text, "suffix": 0})
	return script.Tokens, err
}

// Respell returns other tokens for the same text: one for each byte, or else the longest that fit. Markers stay as they are.
func (e *Engine) Respell(tokens []int32, bytewise bool) (others []int32) {
	isMarker := func(id int32) bool {
		return e.vocabulary.control[id] || slices.Contains(e.Description.Markers, string(e.vocabulary.tokens[id]))
	}
	for len(tokens) > 0 {
		// A run has no more tokens than this, which bounds the search for the longest.
		const longestRun = 16
		run := tokens[:min(len(tokens), map[bool]int{true: 1, false: longestRun}[bytewise])]
		if i := slices.IndexFunc(run, isMarker); i >= 0 {
			run = run[:max(i, 1)]
		}
		text, _ := e.Spell(run)
		spelled := e.vocabulary.cover([]byte(text))
		if bytewise {
			spelled = nil
			for i := range len(text) {
				spelled = append(spelled, e.vocabulary.cover([]byte(text[i:i+1]))...)
			}
		}
		if same, _ := e.Spell(spelled); same != text || isMarker(run[0]) {
			spelled = run
		}
		others, tokens = append(others, spelled...), tokens[len(run):]
	}
	return others
}
