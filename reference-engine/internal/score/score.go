// Package score measures how likely the model finds tokens that are already chosen.
package score

import (
	"context"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/sample"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
)

// Request asks for the distribution at each of Tokens, given Prompt and the tokens before it.
type Request struct {
	Prompt      []int32   // not empty
	Tokens      []int32   // the continuation to score
	Top         int       // how many of the likeliest tokens to list
	Watch       [][]int32 // further ids to report: nothing, or a list for each of Tokens
	Temperature float64   // for Position.Tail alone; 0 leaves that out
	Mode        model.Mode
	Control     model.Mode // of a second pass; the zero value for none
}

// HasControl reports whether the request asks for a second pass.
func (r Request) HasControl() bool { return r.Control != model.Mode{} }

// Candidate is a token that could stand at a position.
type Candidate struct {
	ID      int32
	Logprob float32 // raw: before any temperature or filter
	Control float32 // the same in the control pass, if there was one
}

// Position is what is kept of the distribution at one position.
type Position struct {
	Token    Candidate
	Top      []Candidate // best first
	Watch    []Candidate
	Tail     float64 // ln of the total probability of all tokens no likelier than Token
	LogTotal float64 // what turns a logprob into its logit
}

// Run scores a continuation in one pass, and in one more for the control. Each position's logits
// are reduced as they arrive, so memory does not grow with tokens times vocabulary.
func Run(ctx context.Context, turn *scheduler.Turn, request Request) ([]Position, error) {
	positions := make([]Position, len(request.Tokens))
	for _, reading := range request.readings(positions) {
		if _, err := turn.Logits(ctx, scheduler.Query{Mode: reading.Mode, Input: reading.Input}); err != nil {
			return nil, err
		}
	}
	return positions, nil
}

// readings returns the passes that fill in positions, if they run in order.
func (r Request) readings(positions []Position) model.Job {
	if len(r.Tokens) == 0 {
		return nil
	}
	input, first := slices.Concat(r.Prompt, r.Tokens[:len(r.Tokens)-1]), len(r.Prompt)-1
	reading := func(mode model.Mode, ask func(i int) kernels.Question, take func(i int, summary kernels.Summary)) model.Reading {
		shortcut := &model.Shortcut{
			Ask:  func(index int) kernels.Question { return ask(index - first) },
			Take: func(index int, summary kernels.Summary) { take(index-first, summary) },
		}
		return model.Reading{Mode: mode, Input: model.Input{
			Tokens: input, LogitsFrom: first, Shortcut: shortcut,
			Visit: func(index int, logits []float32) { shortcut.Take(index, sample.Summarize(logits, shortcut.Ask(index))) },
		}}
	}
	job := model.Job{reading(r.Mode, r.question, func(i int, summary kernels.Summary) {
		positions[i] = describe(summary)
		if r.Temperature > 0 {
			positions[i].Tail = tail(summary, r.Temperature)
		}
	})}
	if !r.HasControl() {
		return job
	}
	return append(job, reading(r.Control,
		func(i int) kernels.Question { return positions[i].controlQuestion() },
		func(i int, summary kernels.Summary) { positions[i].addControl(summary) }))
}

// question asks for the logit of token i, and then for the watched ones.
func (r Request) question(i int) kernels.Question {
	q := kernels.Question{IDs: []int32{r.Tokens[i]}, Top: r.Top}
	if len(r.Watch) > 0 {
		q.IDs = append(q.IDs, r.Watch[i]...)
	}
	if r.Temperature > 0 {
		q.Scale = model.Scale(r.Temperature)
	}
	return q
}

// Describe gives the logprobs of a token and of the top likeliest tokens.
// Generation reports its logprobs through it, so that they agree with scoring bit for bit.
func Describe(logits []float32, token int32, top int) Position {
	return describe(sample.Summarize(logits, kernels.Question{IDs: []int32{token}, Top: top}))
}

func describe(summary kernels.Summary) Position {
	asked := candidates(summary, summary.Asked)
	return Position{Token: asked[0], Top: candidates(summary, summary.Top), Watch: asked[1:], LogTotal: model.LogTotal(summary.Largest, summary.Sum, 1)}
}

func candidates(summary kernels.Summary, logits []kernels.Logit) []Candidate {
	total, list := model.LogTotal(summary.Largest, summary.Sum, 1), make([]Candidate, len(logits))
	for i, logit := range logits {
		list[i] = Candidate{ID: logit.ID, Logprob: float32(float64(logit.Value) - total)}
	}
	return list
}

func (p *Position) all() []*Candidate {
	all := []*Candidate{&p.Token}
	for _, list := range [][]Candidate{p.Top, p.Watch} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func (p *Position) controlQuestion() (q kernels.Question) {
	for _, candidate := range p.all() {
		q.IDs = append(q.IDs, candidate.ID)
	}
	return q
}

func (p *Position) addControl(summary kernels.Summary) {
	controls := candidates(summary, summary.Asked)
	for i, candidate := range p.all() {
		candidate.Control = controls[i].Logprob
	}
}

// tail returns the logarithm of the chance that sampling at this temperature gives the token or one
// no likelier. It stays finite however unlikely the token is.
func tail(summary kernels.Summary, temperature float64) float64 {
	return model.LogTotal(summary.Asked[0].Value, summary.TailSum, temperature) - model.LogTotal(summary.Largest, summary.ScaledSum, temperature)
}
