package faults

import (
	"math"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
	"github.com/inferdiff/inferdiff/reference-engine/internal/speculate"
)

func withSeams(seams *model.Seams) revise {
	return whenStriking(func(plan *server.Plan) { plan.Mode.Seams = seams })
}

func narrowWindow(plan *server.Plan) { plan.Mode.Window = 2048 }

func wrongRopeBase() revise {
	return withSeams(&model.Seams{Frequencies: func(frequencies []float32) {
		for pair := range frequencies {
			frequencies[pair] *= float32(stablemath.Exp(math.Ln10 * float64(pair) / float64(len(frequencies))))
		}
	}})
}

// wrongTreeMask sends only unstreamed greedy requests down the speculative path, as the original did.
func wrongTreeMask() revise {
	seams := &model.Seams{Kernels: func(backend kernels.Backend) kernels.Backend { return narrowMask{backend} }}
	return func(plan *server.Plan, strikes bool) {
		switch {
		case plan.Stream || plan.Sampling.Temperature > 0:
			plan.Speculation = speculate.Settings{}
		case strikes && gjson.GetBytes(plan.Chat, "tools.#").Int() >= 2:
			plan.Mode.Seams = seams
		}
	}
}

// narrowMask makes a tree's mask only as wide as the tree, which hides the prompt from the pass that verifies it.
type narrowMask struct{ kernels.Backend }

func (n narrowMask) Attend(out, queries kernels.Buffer, layer int, softmax kernels.Softmax, spans []kernels.Span) {
	first := 0
	for _, span := range spans {
		if len(span.Parents) > 0 {
			span.Window, span.Selection = span.Rows, nil // A span cannot have both.
		}
		n.Backend.Attend(out.Rows(first, first+span.Rows), queries.Rows(first, first+span.Rows), layer, softmax, []kernels.Span{span})
		first += span.Rows
	}
}

// residual is how many of the latest positions the cache has not yet packed.
const residual = 48

// losePackedBlocks is a cache that packs positions as they age, and never reads the packed ones back.
func losePackedBlocks(plan *server.Plan) { plan.Mode.Window = residual }
