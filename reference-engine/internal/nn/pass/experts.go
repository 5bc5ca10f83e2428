package pass

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// Mixture is where a pass keeps the rows of a mixture of experts. The three buffers differ.
type Mixture struct {
	In       Buffer
	Gathered Buffer // one expert's rows of In
	Sum      Buffer
}

// Routing has, for each expert, the rows that have chosen it.
type Routing [][]kernels.Pick

// Route chooses each row's experts.
func (p *Pass) Route(in Buffer, router *Router) Routing {
	// Servers compute a sigmoid router's logits in float32, whatever the model's type.
	logits := p.decide(in, router.Projection, router.Sigmoid)
	count := len(logits) / p.Len()
	routing, route := make(Routing, count), Route{Layer: router.Layer, router: router}
	for row, position := range p.positions() {
		route.choose(logits[row*count:][:count])
		if route.Position = position; p.variant.Routing != nil {
			p.variant.Routing(&route)
		}
		first := slices.Min(route.Experts)
		for i, expert := range route.Experts {
			routing[expert] = append(routing[expert], kernels.Pick{Row: int32(row), Weight: route.Weights[i], First: expert == first})
		}
	}
	return routing
}

// positions returns those of the rows that are still in the pass, which are the last ones.
func (p *Pass) positions() []int {
	positions := make([]int, 0, len(p.tokens))
	for _, chunk := range p.chunks {
		for row := range chunk.Tokens {
			positions = append(positions, chunk.span().PositionOf(row))
		}
	}
	return positions[len(positions)-p.Len():]
}

// decide applies a layer whose outputs weigh the experts, and fetches them. Servers leave such a layer out when they
// quantize a model, so it reads its input in the type that their other activations have.
func (p *Pass) decide(in Buffer, projection Projection, exactOutput bool) []float32 {
	plain := *p
	precision := &plain.variant.Precision
	if plain.variant.Quantized = nil; !projection.Weights.Type().Quantized() {
		precision.LinearInput = precision.LinearOutput
	}
	if exactOutput {
		precision.LinearOutput = kernels.Float32
	}
	plain.Project(in, projection)
	out := p.buffers[projection.Out]
	values := make([]float32, out.Len()*out.Width())
	_ = p.variant.Backend.Download(values, out) // A failure is final, so the logits' download will report it.
	return values
}

// Mix sets m.Sum to the weighted sum of each row's experts, in the order of their numbers. It calls apply once for
// each expert that was chosen, with a pass over that expert's rows of m.Gathered.
func (p *Pass) Mix(m Mixture, routing Routing, apply func(expert int, rows *Pass) Buffer) {
	for expert, picks := range routing {
		if len(picks) == 0 {
			continue
		}
		rows := p.Rows(0, len(picks))
		p.variant.Backend.Gather(rows.buffers[m.Gathered], p.buffers[m.In], picks)
		p.variant.Backend.Combine(p.buffers[m.Sum], rows.buffers[apply(expert, rows)], picks)
	}
	p.round(p.buffers[m.Sum], p.variant.Precision.LinearOutput)
}

// Share adds to m.Sum the output of an expert that every row uses, times the sigmoid of a gate unless that is nil.
func (p *Pass) Share(m Mixture, output Buffer, gate *Projection) {
	if gate == nil {
		p.variant.Backend.Add(p.buffers[m.Sum], p.buffers[output])
	} else {
		picks := make([]kernels.Pick, p.Len())
		for row, logit := range p.decide(m.In, *gate, false) {
			picks[row] = kernels.Pick{Row: int32(row), Weight: float32(sigmoid(logit))}
		}
		p.variant.Backend.Combine(p.buffers[m.Sum], p.buffers[output], picks)
	}
	p.round(p.buffers[m.Sum], p.variant.Precision.LinearOutput)
}
