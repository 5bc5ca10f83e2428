package nn

import (
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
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

// hasTensor reports whether the checkpoint has a tensor, whose name is relative to the layer if b declares one.
func (b *Builder) hasTensor(name Name) bool {
	_, present := b.source.Tensor(b.pick(name.within(b.layer)))
	return present
}

// shapeOf returns the shape of a tensor that is named as for hasTensor, or nil if it is missing.
func (b *Builder) shapeOf(name Name) []int {
	tensor, _ := b.source.Tensor(b.pick(name.within(b.layer)))
	return tensor.Shape
}

// outsideLayers returns a builder for the tensors that belong to the whole model.
func (b *Builder) outsideLayers() *Builder {
	whole := *b
	whole.layer = Name{}
	return &whole
}

func (b *Builder) declare(name Name, s Slot) {
	s.Name, s.Layer = name.within(b.layer), NoLayer
	if b.layer != (Name{}) {
		s.Layer = b.Index
	}
	b.network.Slots = append(b.network.Slots, s)
}

// HasGGUFTensor is for the options that GGUF shows only by their tensors.
func (b *Builder) HasGGUFTensor(name string) bool { return b.hasTensor(Name{GGUF: name}) }
