package nn

import (
	"cmp"
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// Name is what the two formats call a tensor.
type Name struct{ HF, GGUF string }

// In returns one format's name.
func (n Name) In(format checkpoint.Format) string {
	if format == checkpoint.GGUF {
		return n.GGUF
	}
	return n.HF
}

func (n Name) suffixed(suffix string) Name { return Name{n.HF + suffix, n.GGUF + suffix} }

func (n Name) within(prefix Name) Name { return Name{prefix.HF + n.HF, prefix.GGUF + n.GGUF} }

// Slot ties a tensor in the checkpoint, or some of its rows, to its place in the network.
type Slot struct {
	Name    Name
	InLayer bool
	// FirstRow and Rows are the part of the tensor that is meant. The rows of a vector are its values.
	FirstRow, Rows int
	// PermutedHead is the head size if the file interleaves the halves of each head, and otherwise 0.
	PermutedHead int

	// One of these takes the weights.
	Matrix *kernels.Matrix
	Vector *kernels.Buffer
	Values func([]float32) error

	Tensor checkpoint.Tensor // set by Bind
	shape  []int
}

// Bytes returns the stored size of the slot's rows.
func (s Slot) Bytes() int64 { return s.Tensor.Size / int64(s.shape[0]) * int64(s.Rows) }

// tensorNames is where safetensors keeps a language model's layers, and its output layer.
type tensorNames struct{ body, head string }

// findNames knows the two layouts that transformers has had for multimodal models.
func findNames(source *checkpoint.Checkpoint) tensorNames {
	for _, names := range []tensorNames{{"language_model.model.", "language_model."}, {"model.language_model.", ""}} {
		if _, present := source.Tensor(names.embedding().HF + ".weight"); present {
			return names
		}
	}
	return tensorNames{"model.", ""}
}

func (t tensorNames) embedding() Name  { return Name{t.body + "embed_tokens", "token_embd"} }
func (t tensorNames) outputNorm() Name { return Name{t.body + "norm", "output_norm"} }
func (t tensorNames) output() Name     { return Name{t.head + "lm_head", "output"} }

func (t tensorNames) layer(index int) Name {
	return Name{fmt.Sprintf("%slayers.%d.", t.body, index), fmt.Sprintf("blk.%d.", index)}
}

// IgnoreTensors declares that the tensors which match a pattern, as in path.Match, cannot change the logits.
func (b *Builder) IgnoreTensors(patterns ...string) {
	b.network.ignoredTensors = append(b.network.ignoredTensors, patterns...)
}

func (b *Builder) pick(name Name) string { return name.In(b.source.Format()) }

func (b *Builder) hasTensor(name Name) bool {
	_, present := b.source.Tensor(b.pick(name))
	return present
}

func (b *Builder) declare(name Name, s Slot) {
	s.Name, s.InLayer = name.within(b.layer), b.layer != Name{}
	b.network.Slots = append(b.network.Slots, s)
}

func (b *Builder) norm(name Name, size int) *pass.Norm {
	norm := &pass.Norm{Epsilon: b.NormEpsilon}
	b.declare(name.suffixed(".weight"), Slot{Rows: size, shape: []int{size}, Vector: &norm.Weights})
	return norm
}

// storage is how a checkpoint keeps a linear layer.
type storage struct {
	bias         bool
	permutedHead int
	// If fusedRows is not 0, the layer is the rows from firstRow on of a tensor that has so many.
	fusedRows, firstRow int
}

func (b *Builder) linear(name Name, outputs, inputs int, stored storage) *pass.Linear {
	layer, rows := b.network.Layout.Linear(inputs), cmp.Or(stored.fusedRows, outputs)
	weights := Slot{FirstRow: stored.firstRow, Rows: outputs, PermutedHead: stored.permutedHead}
	bias := weights
	weights.shape, weights.Matrix = []int{rows, inputs}, &layer.Weights
	bias.shape, bias.Vector = []int{rows}, &layer.Bias

	b.declare(name.suffixed(".weight"), weights)
	// GGUF has no setting for biases, so the first layer's tensors tell.
	if stored.bias || b.IsGGUF() && b.hasTensor(name.within(b.names.layer(0)).suffixed(".bias")) {
		b.declare(name.suffixed(".bias"), bias)
	}
	return layer
}

// projection is a linear layer whose output overwrites none of the live buffers, among which must be its input.
func (b *Builder) projection(name Name, outputs, inputs int, stored storage, live ...pass.Buffer) pass.Projection {
	return pass.Projection{Linear: b.linear(name, outputs, inputs, stored), Out: b.network.Layout.Buffer(outputs, live...)}
}
