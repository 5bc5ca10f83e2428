package nn

import (
	"context"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// Decoder is a stack of layers between an embedding and an output layer.
type Decoder struct {
	Embedding Embedding
	Layers    []Layer
	Output    Output
	// Head declares the layer of an MTP head. It is nil if the architecture has none that is supported.
	Head func(l *Builder) Layer
}

// Layer is some blocks, each of which adds to the residual stream in turn.
type Layer []Residual

// Block is a part of a layer, such as attention.
type Block interface {
	// forward reads the normalized stream, and returns what to add to the stream.
	forward(p *pass.Pass, in pass.Buffer) pass.Buffer
}

// statefulBlock keeps something of each token for later ones.
type statefulBlock interface {
	Block
	// remember comes before forward, which may then be given only some of the rows.
	remember(p *pass.Pass, in pass.Buffer)
}

// Residual is a block with the norm before it.
type Residual struct {
	norm        *pass.Norm // nil if the block reads the stream itself
	normalized  pass.Buffer
	block       Block
	after       *pass.Norm // of what the block returns; may be nil
	scale       float32
	streamScale *float32         // multiplies the whole stream afterwards; may be nil
	connection  *hyperConnection // nil where there is one stream
}

// residual declares a norm, and then the block that reads its output.
func (b *Builder) residual(norm Name, declare func(in pass.Buffer) Block) Residual {
	r := Residual{norm: b.norm(norm, b.HiddenSize), normalized: b.network.Layout.Buffer(b.HiddenSize), scale: 1}
	r.block = declare(r.normalized)
	return r
}

// ThenNorm normalizes what a block adds to the stream.
func (b *Builder) ThenNorm(r Residual, norm Name) Residual {
	r.after = b.norm(norm, b.HiddenSize)
	return r
}

// ThenScale multiplies the stream, after a layer, by a tensor of one value.
func (b *Builder) ThenScale(layer Layer, name Name) Layer {
	scale := new(float32)
	layer[len(layer)-1].streamScale = scale
	b.values(name, 1, small{}, func(values []float32) error {
		*scale = values[0]
		return nil
	})
	return layer
}

// Times multiplies what the block adds to the stream.
func (r Residual) Times(scale float64) Residual {
	r.scale = float32(scale)
	return r
}

// Embedding turns tokens into the residual stream.
type Embedding struct {
	table  *pass.Linear
	scale  float32
	inputs *layerInputs // may be nil
	join   *join        // nil but in an MTP head
}

// Embedding declares the table of tokens.
func (b *Builder) Embedding() Embedding {
	b.network.embedding = b.linear(b.names.embedding(), b.VocabSize, b.HiddenSize, storage{})
	return Embedding{table: b.network.embedding, scale: 1}
}

// Times multiplies the embedding.
func (e Embedding) Times(scale float64) Embedding {
	e.scale = float32(scale)
	return e
}

// Output turns the residual stream into logits.
type Output struct {
	norm       *pass.Norm
	normalized pass.Buffer
	linear     *pass.Linear
	scale      float32
	limit      float32
}

// Output declares the last norm and the output layer. It must follow Embedding.
func (b *Builder) Output() Output {
	o := Output{b.norm(b.names.outputNorm(), b.HiddenSize), b.network.Layout.Buffer(b.HiddenSize), b.network.embedding, 1, 0}
	if !b.TiedOutput {
		o.linear = b.linear(b.names.output(), b.VocabSize, b.HiddenSize, storage{})
	}
	return o
}

// Over divides the logits.
func (o Output) Over(divisor float64) Output {
	o.scale = float32(1 / divisor)
	return o
}

// Capped bends the logits to stay within ±limit, unless that is 0.
func (o Output) Capped(limit float64) Output {
	o.limit = float32(limit)
	return o
}

func (n *Network) setDecoder(d Decoder) {
	n.decoder = d
	for _, layer := range d.Layers {
		for index, r := range layer {
			if _, is := r.block.(statefulBlock); is {
				n.lastStateful = &layer[index]
			}
		}
	}
}

// Forward adds the pass's tokens to their caches, and leaves in the pass the rows whose logits are wanted.
func (n *Network) Forward(ctx context.Context, p *pass.Pass) error {
	n.Embed(p)
	for index := range n.decoder.Layers {
		if err := n.ForwardLayer(ctx, p, index); err != nil {
			return err
		}
	}
	return nil
}

// Embed is the part of Forward that comes before the layers.
func (n *Network) Embed(p *pass.Pass) {
	e := n.decoder.Embedding
	if p.Embed(e.table, e.scale); e.inputs != nil {
		e.inputs.fill(p)
	}
	if e.join != nil {
		e.join.forward(p)
	}
}

// ForwardLayer is one layer's part of Forward. It uses that layer's weights alone.
func (n *Network) ForwardLayer(ctx context.Context, p *pass.Pass, index int) error {
	for i := range n.decoder.Layers[index] {
		r := &n.decoder.Layers[index][i]
		if err := ctx.Err(); err != nil || p.Len() == 0 {
			return err
		}
		if r.connection != nil {
			r.connection.read(p)
		}
		if r.norm != nil {
			p.Normalize(r.normalized, pass.Stream, r.norm)
		}
		if block, is := r.block.(statefulBlock); is {
			block.remember(p, r.normalized)
		}
		// Past the last state, a token affects nothing but its own logits.
		if r == n.lastStateful {
			if p.DropUnwanted(); p.Len() == 0 {
				break
			}
		}
		update := r.block.forward(p, r.normalized)
		if r.after != nil {
			p.Normalize(update, update, r.after)
		}
		if r.connection != nil {
			r.connection.write(p, update, r.scale)
		} else {
			p.AddResidual(update, r.scale)
		}
		if r.streamScale != nil {
			p.ScaleStream(*r.streamScale)
		}
	}
	return nil
}

// Predict fills logits from the rows that Forward has left, starting at first.
func (n *Network) Predict(p *pass.Pass, logits kernels.Buffer, first int) {
	rows, o := p.Rows(first, first+logits.Len()), n.decoder.Output
	rows.Normalize(o.normalized, pass.Stream, o.norm)
	rows.Logits(logits, o.normalized, o.linear, o.scale)
	if o.limit > 0 {
		rows.SoftCap(logits, o.limit)
	}
}

// FinalState returns what the output layer has read for a row that Predict has been given.
func (n *Network) FinalState(p *pass.Pass, row int) kernels.Buffer {
	return p.Rows(row, row+1).Values(n.decoder.Output.normalized)
}
