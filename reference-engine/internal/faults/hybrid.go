package faults

import (
	"context"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/generate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
	"github.com/inferdiff/inferdiff/reference-engine/internal/speculate"
)

// The faults in this file lie in recurrent state, experts and MTP heads.

func inModel(seams model.Seams) arm { return func() revise { return withSeams(&seams) } }

// keepRejected rolls back the keys and values alone. Its drafts are as long as llama.cpp's longest, since a few wrong
// tokens in the hybrid canary's state move its logprobs no further than rounding does.
func keepRejected() revise {
	const longDraft = 64
	seams := &model.Seams{Rewind: func(r *model.Rewind) {
		if r.Rejected {
			r.Keys, r.State = r.Shared, r.Held
		}
	}}
	return whenStriking(func(plan *server.Plan) {
		drafter := *plan.Speculation.Model
		drafter.FullLength = true
		plan.Mode.Seams, plan.Speculation.Model, plan.Speculation.Tokens = seams, &drafter, longDraft
	})
}

// resumePastFork restores a cached prompt's last snapshot, and never asks whether the new prompt parts before it.
// So a repeat and a chat's next turn are sound.
func resumePastFork(r *model.Rewind) {
	const shortestHit = 32
	if shortestHit <= r.Shared && r.Shared < r.Prompt {
		r.Keys, r.State = r.Shared, r.Prompt
	}
}

// inheritState gives a slot to a request that starts from nothing, and clears only its keys and values.
func inheritState(r *model.Rewind) {
	if r.Keys == 0 {
		r.State = r.Held
	}
}

// skipBestExpert is a top-k that starts one place late. The experts have the weights that the model would give them.
func skipBestExpert(route *pass.Route) {
	last := route.Experts[len(route.Experts)-1]
	if route.Flip(); len(route.Experts) > 1 && !slices.Contains(route.Experts, last) {
		route.Experts[0] = last
		route.Weigh()
	}
}

func sumUnweighted(route *pass.Route) {
	for i := range route.Weights {
		route.Weights[i] = 1
	}
}

// withoutOnePlus multiplies by weights that were stored for a norm that multiplies by 1 + its weights.
func withoutOnePlus(_ int, weights []float32) {
	for i := range weights {
		weights[i]--
	}
}

// throughHead is another fault, with the model's MTP head as the drafter.
func throughHead(f Fault) Fault {
	f.Name, f.Description, f.Needs = "mtp-"+f.Name, "As "+f.Name+", with the MTP head as the drafter", Head
	return f
}

// withDrafts has the edit that newEdit makes for a reply change each of its drafts, so that a stop token takes a path
// which a good head would keep it from.
func withDrafts(f Fault, description string, newEdit func(*server.Plan) func(*speculate.Draft)) Fault {
	arm := f.arm
	f.Description += description
	f.arm = func() revise {
		revise := arm()
		return func(plan *server.Plan, strikes bool) {
			revise(plan, strikes)
			plan.Seams.Verify = func(verify generate.Verify) generate.Verify {
				edit := newEdit(plan)
				return func(ctx context.Context, sequence []int32, draft speculate.Draft) (speculate.Block, error) {
					edit(&draft)
					return verify(ctx, sequence, draft)
				}
			}
		}
	}
	return f
}

func restEveryOtherStep(*server.Plan) func(*speculate.Draft) {
	rests := false
	return func(draft *speculate.Draft) {
		if rests = !rests; rests {
			*draft = speculate.Draft{}
		}
	}
}

// neverDraftStop is a head with a reduced vocabulary.
func neverDraftStop(plan *server.Plan) func(*speculate.Draft) {
	return func(draft *speculate.Draft) {
		for i, token := range draft.Tokens {
			if slices.Contains(plan.Vocabulary.StopTokens(), token) {
				draft.Tokens[i] = 0
			}
		}
	}
}
