package nn

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// mlpAndExperts is Gemma 4's: a feed-forward block and a mixture side by side, each between norms of its own.
type mlpAndExperts struct {
	dense                   *mlp
	mixture                 *experts
	routerIn, expertsIn     pass.Buffer
	routerNorm, expertsNorm *pass.Norm
	afterDense, afterMixing *pass.Norm
}

// MLPAndExperts declares the block, and the norm before its feed-forward part.
func (b *Builder) MLPAndExperts(dense MLP, mixture Experts) Residual {
	mixture.Prefix, mixture.Activation = "", dense.Activation
	mixture.ExpertScales = mixture.ExpertScales.or(Name{"router.per_expert_scale", "ffn_down_exps.scale"})
	return b.residual(dense.Norm.or(feedForwardNorm), func(in pass.Buffer) Block {
		layout := b.network.Layout
		m := &mlpAndExperts{
			dense:       b.feedForward(dense, in),
			routerNorm:  &pass.Norm{Epsilon: b.NormEpsilon},
			expertsNorm: b.norm(Name{"pre_feedforward_layernorm_2", "pre_ffw_norm_2"}, b.HiddenSize),
			afterDense:  b.norm(Name{"post_feedforward_layernorm_1", "post_ffw_norm_1"}, b.HiddenSize),
			afterMixing: b.norm(Name{"post_feedforward_layernorm_2", "post_ffw_norm_2"}, b.HiddenSize),
		}
		root := float32(math.Sqrt(float64(b.HiddenSize)))
		overRoot := small{transform: func(weight float32) float32 { return weight / root }}
		b.buffer(&m.routerNorm.Weights, Name{"router.scale", "ffn_gate_inp.scale"}, 1, b.HiddenSize, overRoot)
		m.routerIn = layout.Buffer(b.HiddenSize, m.dense.down.Out)
		m.expertsIn = layout.Buffer(b.HiddenSize, m.dense.down.Out, m.routerIn)
		m.mixture = b.experts(mixture, m.expertsIn, m.routerIn, m.dense.down.Out)
		return m
	})
}

func (m *mlpAndExperts) forward(p *pass.Pass, in pass.Buffer) pass.Buffer {
	sum := m.dense.forward(p, in)
	p.Normalize(sum, sum, m.afterDense)
	p.Normalize(m.routerIn, pass.Stream, m.routerNorm)
	p.Normalize(m.expertsIn, pass.Stream, m.expertsNorm)
	mixed := m.mixture.mix(p, m.routerIn)
	p.Normalize(mixed, mixed, m.afterMixing)
	p.Add(sum, mixed)
	return sum
}
