package server

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/generate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/score"
)

// defaultCompletionCap is OpenAI's max_tokens for plain completions.
const defaultCompletionCap = 16

func (s *server) completions(w http.ResponseWriter, r *http.Request) error {
	f, err := readFields(w, r)
	if err != nil {
		return err
	}
	j := s.readJob(f, defaultCompletionCap, 0)
	refuseUnless(f, "add_special_tokens", `true`)
	refuseUnless(f, "tools", `[]`)
	refuseUnless(f, "tool_choice", `"none"`, `"auto"`)
	j.Logprobs = f.has("logprobs")
	j.Top = f.integer("logprobs", 0, 0, maxTopLogprobs)
	wantsEcho := f.boolean("echo")
	j.api = Completions
	jobs, err := s.plainJobs(f, "prompt", j)
	if err != nil {
		return err
	}
	for i := 0; wantsEcho && i < len(jobs); i++ {
		jobs[i].echo = newEcho(s.vocabulary, jobs[i].text, jobs[i].Prompt)
	}
	return s.reply(r.Context(), w, jobs, s.newEnvelope("cmpl", "text_completion"), func(j job) format { return textFormat{j, s.vocabulary} })
}

type textChoice struct {
	Index          int              `json:"index"`
	Text           string           `json:"text"`
	Logprobs       *textLogprobs    `json:"logprobs"`
	FinishReason   *generate.Finish `json:"finish_reason"`
	TokenIDs       []int32          `json:"token_ids,omitempty"`
	PromptTokenIDs []int32          `json:"prompt_token_ids,omitempty"`
}

// textLogprobs holds parallel lists. The first token of an echoed prompt has null logprobs.
type textLogprobs struct {
	Tokens        []string        `json:"tokens"`
	TokenLogprobs []*float32      `json:"token_logprobs"`
	TopLogprobs   []*alternatives `json:"top_logprobs"`
	TextOffset    []int           `json:"text_offset"`
}

// alternatives is a JSON object from token to logprob that keeps its keys in order, best first.
type alternatives []alternative

type alternative struct {
	token   string
	logprob float32
}

func (a alternatives) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(a))
	for i, entry := range a {
		member, err := encode(map[string]float32{entry.token: entry.logprob})
		if err != nil {
			return nil, err
		}
		members[i] = bytes.Trim(member, "{}\n")
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

type textFormat struct {
	job        job
	vocabulary vocabulary
}

func (f textFormat) whole(e envelope, p part) envelope {
	choice := f.choice(p)
	choice.PromptTokenIDs = f.job.promptIDs()
	e.Choices = append(e.Choices, choice)
	return e
}

func (f textFormat) opening(e envelope, index int) envelope {
	return f.whole(e, part{index: index})
}

func (f textFormat) delta(e envelope, p part) envelope {
	e.Choices = []any{f.choice(p)}
	return e
}

func (f textFormat) choice(p part) textChoice {
	choice := textChoice{Index: p.index, Text: p.Content, FinishReason: p.finish, TokenIDs: p.ids}
	if !f.job.Logprobs || len(p.Tokens) == 0 {
		return choice
	}
	lists := &textLogprobs{
		Tokens:        make([]string, len(p.Tokens)),
		TokenLogprobs: make([]*float32, len(p.Tokens)),
		TopLogprobs:   make([]*alternatives, len(p.Tokens)),
		TextOffset:    make([]int, len(p.Tokens)),
	}
	for i, token := range p.Tokens {
		lists.Tokens[i], lists.TextOffset[i] = f.vocabulary.spell(token.ID), token.Offset
		if token.Logprobs != nil {
			lists.TokenLogprobs[i], lists.TopLogprobs[i] = &token.Logprobs.Token.Logprob, f.alternatives(token.Logprobs)
		}
	}
	choice.Logprobs = lists
	return choice
}

// alternatives lists the likeliest tokens and, as this route always does, the chosen one.
func (f textFormat) alternatives(position *score.Position) *alternatives {
	candidates := position.Top
	if !slices.Contains(candidates, position.Token) {
		candidates = append(slices.Clip(candidates), position.Token)
	}
	var list alternatives
	// Two tokens can have one spelling, but keys must differ. The chosen token keeps its own.
	owners := map[string]int32{f.vocabulary.spell(position.Token.ID): position.Token.ID}
	for _, c := range candidates {
		name := f.vocabulary.spell(c.ID)
		if owner, taken := owners[name]; taken && owner != c.ID {
			name = spellID(c.ID)
		}
		owners[name] = c.ID
		list = append(list, alternative{name, c.Logprob})
	}
	return &list
}
