package faults

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/inferdiff/inferdiff/reference-engine/internal/generate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
	"github.com/inferdiff/inferdiff/reference-engine/internal/speculate"
)

const (
	overflowsAfter = 1536 // positions
	poisonsAfter   = 4096 // prompt tokens
)

// forgiving turns NaN logits into 0, as samplers do that must not crash. The greedy token is then token 0.
type forgiving struct{ kernels.Backend }

func (f forgiving) Download(values []float32, src kernels.Buffer) error {
	err := f.Backend.Download(values, src)
	for i, x := range values {
		if math.IsNaN(float64(x)) {
			values[i] = 0
		}
	}
	return err
}

// overflowing gives infinite attention from some position on.
type overflowing struct {
	forgiving
	from int
}

func overflowFrom(position int) *model.Seams {
	return &model.Seams{Kernels: func(backend kernels.Backend) kernels.Backend { return overflowing{forgiving{backend}, position} }}
}

func (o overflowing) Attend(out, queries kernels.Buffer, layer int, softmax kernels.Softmax, spans []kernels.Span) {
	first := 0
	for _, span := range spans {
		end := first + span.Rows
		if span.Position < o.from {
			o.Backend.Attend(out.Rows(first, end), queries.Rows(first, end), layer, softmax, []kernels.Span{span})
		}
		if spoiled := min(span.Rows, span.Position+span.Rows-o.from); spoiled > 0 {
			o.Upload(out.Rows(end-spoiled, end), slices.Repeat([]float32{float32(math.Inf(1))}, spoiled*out.Width()))
		}
		first = end
	}
}

// overflowBeyond spares the prompts that end before a position.
func overflowBeyond(position int) arm {
	return func() revise {
		seams := overflowFrom(position)
		return whenStriking(func(plan *server.Plan) {
			if len(plan.Prompt) > position {
				plan.Mode.Seams = seams
			}
		})
	}
}

// overflowOnBoundary reads a block that was never written, when a prompt fills its last one exactly.
func overflowOnBoundary() revise {
	const block = 32
	seams := overflowFrom(0)
	return whenStriking(func(plan *server.Plan) {
		if len(plan.Prompt)%block == 0 {
			plan.Mode.Seams = seams
		}
	})
}

// poison lets a long prompt leave infinities in memory that all later attention uses. Drafts are still made, but a
// test for acceptance that compares with NaN never passes.
func poison() revise {
	var poisoned atomic.Bool
	seams := overflowFrom(0)
	return func(plan *server.Plan, strikes bool) {
		if poisoned.Load() {
			plan.Mode.Seams = seams
			plan.Seams.Verify = func(verify generate.Verify) generate.Verify {
				return func(ctx context.Context, sequence []int32, _ speculate.Draft) (speculate.Block, error) {
					return verify(ctx, sequence, speculate.Draft{})
				}
			}
		}
		if strikes && len(plan.Prompt) > poisonsAfter {
			poisoned.Store(true)
		}
	}
}

func nanWeight() revise { return withSeams(withNaNWeight()) }

// withNaNWeight makes one of the first norm's weights NaN. Loading would refuse such a file.
func withNaNWeight() *model.Seams {
	return withNorms(func(norm int, weights []float32) {
		if norm == 0 {
			weights[0] = float32(math.NaN())
		}
	})
}
