package score

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
)

// Layered is a model that takes many sequences through one layer after another. See model.Layered.
type Layered interface {
	Run(ctx context.Context, jobs []model.Job) (refusals []error, err error)
}

// Result is the answer to one of several requests.
type Result struct {
	Positions []Position
	Err       error
}

// RunTogether gives each request what Run would, and lets them share the reading of the weights.
func RunTogether(ctx context.Context, layered Layered, requests []Request) ([]Result, error) {
	results, jobs := make([]Result, len(requests)), make([]model.Job, len(requests))
	for i, request := range requests {
		results[i].Positions = make([]Position, len(request.Tokens))
		for _, reading := range request.readings(results[i].Positions) {
			reading.Input = results[i].whileFinite(reading.Input)
			jobs[i] = append(jobs[i], reading)
		}
	}
	refusals, err := layered.Run(ctx, jobs)
	for i, refusal := range refusals {
		if refusal != nil {
			results[i].Err = refusal
		}
		if results[i].Err != nil {
			results[i].Positions = nil
		}
	}
	return results, err
}

// whileFinite passes logits on until one is not finite, which fails the request.
func (r *Result) whileFinite(input model.Input) model.Input {
	admit := func(index int, broken *kernels.Logit) bool {
		if r.Err == nil && broken != nil {
			r.Err = fmt.Errorf("%w: %v for token %d after position %d", scheduler.ErrNonFinite, broken.Value, broken.ID, index)
		}
		return r.Err == nil
	}
	guarded := input
	guarded.Visit = func(index int, logits []float32) {
		var broken *kernels.Logit
		if id := slices.IndexFunc(logits, func(x float32) bool { return !(math.Abs(float64(x)) <= math.MaxFloat32) }); id >= 0 {
			broken = &kernels.Logit{ID: int32(id), Value: logits[id]}
		}
		if admit(index, broken) {
			input.Visit(index, logits)
		}
	}
	guarded.Shortcut = &model.Shortcut{Ask: input.Shortcut.Ask, Take: func(index int, summary kernels.Summary) {
		if admit(index, summary.NonFinite) {
			input.Shortcut.Take(index, summary)
		}
	}}
	return guarded
}
