package nn

import (
	"context"
	"errors"
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// headNames are those of an MTP head's layer, and the whole names of its other tensors.
type headNames struct {
	layer, secondLayer              Name
	embedding, tokenNorm, stateNorm Name
	projection, outputNorm, output  Name
}

// findHead knows Qwen's layout, and DeepSeek's, in which the head is the layer after the last. GGUF has only that one.
func (b *Builder) findHead() headNames {
	layer := b.names.layer(b.LayerCount)
	name := func(hf, gguf string) Name { return Name{hf, "nextn." + gguf}.within(layer) }
	names := headNames{
		layer: layer, secondLayer: b.names.layer(b.LayerCount + 1),
		embedding: name("embed_tokens", "embed_tokens"), tokenNorm: name("enorm", "enorm"), stateNorm: name("hnorm", "hnorm"),
		projection: name("eh_proj", "eh_proj"), outputNorm: name("shared_head.norm", "shared_head_norm"),
		output: name("shared_head.head", "shared_head_head"),
	}
	for _, mtp := range []string{"mtp.", "model.mtp.", "language_model.mtp."} {
		if b.hasTensor(Name{HF: mtp + "fc.weight"}) {
			names.layer.HF, names.secondLayer.HF, names.embedding.HF = mtp+"layers.0.", mtp+"layers.1.", mtp+"embed_tokens"
			names.tokenNorm.HF, names.stateNorm.HF = mtp+"pre_fc_norm_embedding", mtp+"pre_fc_norm_hidden"
			names.projection.HF, names.outputNorm.HF = mtp+"fc", mtp+"norm"
		}
	}
	return names
}

// Head declares and binds the model's multi-token prediction (MTP) head: a network of one layer, which reads a token and
// the model's final state at the token before it, and predicts the token after it. It uses the model's embedding and
// output layer unless it has its own.
func (n *Network) Head(ctx context.Context) (*Network, error) {
	head, err := n.DeclareHead()
	if err != nil {
		return nil, err
	}
	if err := head.Bind(ctx, n.builder.source); err != nil {
		return nil, fmt.Errorf("the MTP head: %w", err)
	}
	return head, nil
}

// ErrNoHead means that a checkpoint has no tensors of an MTP head.
var ErrNoHead = errors.New("the model has no MTP head: it was published without one, or a conversion left it out")

// DeclareHead is Head without the binding, and so also serves for an outline.
func (n *Network) DeclareHead() (*Network, error) {
	b := *n.builder
	names := b.findHead()
	has := func(name Name) bool { return b.hasTensor(name.suffixed(".weight")) }
	switch {
	case !has(names.projection):
		return nil, ErrNoHead
	case n.decoder.Head == nil:
		return nil, fmt.Errorf("the MTP head of %s is not supported", n.Architecture)
	case has(Name{"input_layernorm", "attn_norm"}.within(names.secondLayer)):
		return nil, errors.New("an MTP head of more than one layer is not supported")
	}
	head := &Network{
		Config: n.Config, Layout: pass.NewLayout(n.HiddenSize),
		rotations: map[Rope]*pass.Rotation{}, names: n.names, scope: b.pick(names.layer),
	}
	b.network = head
	table := func(name Name, shared *pass.Linear) *pass.Linear {
		if has(name) {
			return b.linear(name, b.VocabSize, b.HiddenSize, storage{})
		}
		return shared
	}
	d := Decoder{Embedding: n.decoder.Embedding, Output: n.decoder.Output}
	d.Embedding.table, d.Embedding.join = table(names.embedding, d.Embedding.table), b.join(names)
	d.Output.linear = table(names.output, d.Output.linear)
	d.Output.norm, d.Output.normalized = b.norm(names.outputNorm, b.HiddenSize), head.Layout.Buffer(b.HiddenSize)

	// Settings that differ by layer have no entry for the head, which is like the last.
	b.Index, b.layer = b.LayerCount-1, names.layer
	d.Layers = []Layer{n.decoder.Head(&b)}
	head.setDecoder(d)
	if b.err != nil {
		return nil, fmt.Errorf("the MTP head: %w", b.err)
	}
	return head, nil
}

// join starts a head's residual stream from a token's embedding and the state before it.
type join struct {
	tokenNorm, stateNorm *pass.Norm
	state, both          pass.Buffer
	projection           *pass.Linear
	width                int
}

func (b *Builder) join(names headNames) *join {
	width, layout := b.HiddenSize, b.network.Layout
	return &join{
		tokenNorm: b.norm(names.tokenNorm, width), stateNorm: b.norm(names.stateNorm, width),
		state: layout.Buffer(width), both: layout.Buffer(2 * width),
		projection: b.linear(names.projection, width, 2*width, storage{}), width: width,
	}
}

func (j *join) forward(p *pass.Pass) {
	p.Normalize(pass.Stream, pass.Stream, j.tokenNorm)
	p.Normalize(j.state, j.state, j.stateNorm)
	p.Copy(j.both, pass.Stream, kernels.Runs{Len: j.width})
	p.Copy(j.both, j.state, kernels.Runs{Len: j.width, To: j.width})
	p.Project(j.both, pass.Projection{Linear: j.projection, Out: pass.Stream})
}

// PreviousStates returns where a head's Forward finds the state before each token.
func (n *Network) PreviousStates(p *pass.Pass) kernels.Buffer {
	return p.Values(n.decoder.Embedding.join.state)
}

// FinalStates computes what the output layer would read for each row that Forward has left.
func (n *Network) FinalStates(p *pass.Pass) kernels.Buffer {
	o := n.decoder.Output
	p.Normalize(o.normalized, pass.Stream, o.norm)
	return p.Values(o.normalized)
}
