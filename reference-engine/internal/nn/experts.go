package nn

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// Experts describes a mixture of experts: feed-forward blocks, of which a router chooses a few for each token.
type Experts struct {
	pass.Selection
	Count, Size int
	Activation  kernels.Activation
	Bias        bool   // of the router and the experts
	Dense       []bool // marks the layers that have a plain feed-forward block in its place
	Shared      SharedExpert

	Norm         Name   // as in MLP
	Prefix       string // of the block's tensors in safetensors
	Alternating  bool   // in safetensors, a fused tensor has the gate's and up's outputs in turn
	ExpertScales Name   // a vector that multiplies the router's weights, if there is one
}

// SharedExpert is one that every token uses. The zero value is none.
type SharedExpert struct {
	size  int
	name  string
	gated bool
}

type experts struct {
	pass.Mixture
	router     *pass.Router
	routed     []*mlp
	shared     *mlp             // may be nil
	sharedGate *pass.Projection // may be nil
}

// Experts declares a mixture of experts, or a dense layer's feed-forward block, and the norm before it.
func (b *Builder) Experts(options Experts) Residual {
	if options.Dense[b.Index] {
		return b.MLP(MLP{Activation: options.Activation, Norm: options.Norm})
	}
	return b.residual(options.Norm.or(feedForwardNorm), func(in pass.Buffer) Block { return b.experts(options, in, in) })
}

// experts declares a mixture that overwrites neither its inputs nor the live buffers.
func (b *Builder) experts(options Experts, in, routerIn pass.Buffer, live ...pass.Buffer) *experts {
	layout := b.network.Layout
	live = slices.Concat(live, []pass.Buffer{in, routerIn})
	e := &experts{router: b.router(options, live)}
	e.In, e.Sum = in, layout.Buffer(b.HiddenSize, live...)
	live = append(live, e.Sum)
	e.Gathered = layout.Buffer(b.HiddenSize, live...)
	e.routed = b.routedExperts(options, e.Gathered, live)

	if shared := options.Shared; shared.size > 0 {
		e.shared = b.feedForward(MLP{Size: shared.size, Activation: options.Activation, Prefix: options.Prefix + shared.name, Suffix: "_shexp"}, in, live...)
		if shared.gated {
			name := Name{options.Prefix + shared.name + "_gate", "ffn_gate_inp_shexp"}
			gate := b.projection(name, 1, b.HiddenSize, storage{}, append(live, e.shared.down.Out)...)
			if e.sharedGate = &gate; len(b.shapeOf(name.suffixed(".weight"))) == 1 { // GGUF drops the dimension of size 1.
				b.network.Slots[len(b.network.Slots)-1].shape = []int{b.HiddenSize}
			}
		}
	}
	return e
}

func (b *Builder) router(options Experts, live []pass.Buffer) *pass.Router {
	name := Name{options.Prefix + "gate", "ffn_gate_inp"}
	for _, other := range []string{"router", "router.layer", "router.proj"} {
		if b.hasTensor(Name{HF: options.Prefix + other + ".weight"}) {
			name.HF = options.Prefix + other
		}
	}
	r := &pass.Router{Selection: options.Selection, Layer: b.Index}
	r.Projection = b.projection(name, options.Count, b.HiddenSize, storage{bias: options.Bias}, live...)
	keep := func(name Name, dst *[]float32) {
		b.values(name, options.Count, small{}, func(values []float32) error {
			*dst = values
			return nil
		})
	}
	if options.Sigmoid {
		keep(Name{name.HF + ".e_score_correction_bias", "exp_probs_b.bias"}, &r.Correction)
	}
	// In GGUF they are the scales of the last matrices, and quantized matrices take those in.
	if options.ExpertScales != (Name{}) && (!b.IsGGUF() || b.hasTensor(options.ExpertScales)) {
		keep(options.ExpertScales, &r.ExpertScales)
	}
	return r
}

func (e *experts) forward(p *pass.Pass, in pass.Buffer) pass.Buffer { return e.mix(p, in) }

func (e *experts) mix(p *pass.Pass, routerIn pass.Buffer) pass.Buffer {
	p.Mix(e.Mixture, p.Route(routerIn, e.router), func(expert int, rows *pass.Pass) pass.Buffer {
		return e.routed[expert].forward(rows, e.Gathered)
	})
	if e.shared != nil {
		p.Share(e.Mixture, e.shared.forward(p, e.In), e.sharedGate)
	}
	return e.Sum
}
