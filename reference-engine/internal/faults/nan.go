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

func nanWeight() revise {
	return withSeams(&model.Seams{Kernels: func(backend kernels.Backend) kernels.Backend { return &damaged{forgiving: forgiving{backend}} }})
}

// damaged uses a copy of the first norm's weights, in which one is NaN. Loading would refuse such a file.
type damaged struct {
	forgiving
	original, copied kernels.Buffer
	err              error
}

func (d *damaged) Normalize(out, in, weight kernels.Buffer, epsilon float32) {
	if d.original == nil {
		d.original = weight
		d.err = d.copyWeights()
	}
	if weight == d.original && d.err == nil {
		weight = d.copied
	}
	d.Backend.Normalize(out, in, weight, epsilon)
}

func (d *damaged) copyWeights() (err error) {
	values := make([]float32, d.original.Width())
	if err := d.Backend.Download(values, d.original); err != nil {
		return err
	}
	if d.copied, err = d.NewBuffer(1, len(values)); err == nil {
		values[0] = float32(math.NaN())
		d.Upload(d.copied, values)
	}
	return err
}

func (d *damaged) Download(values []float32, src kernels.Buffer) error {
	if d.err != nil {
		return d.err
	}
	return d.forgiving.Download(values, src)
}
