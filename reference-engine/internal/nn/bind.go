package nn

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// Bind gives each slot its tensor, and makes sure that the checkpoint holds nothing else of consequence.
func (n *Network) Bind(ctx context.Context, source *checkpoint.Checkpoint) error {
	source, err := source.Assembled()
	if err != nil {
		return err
	}
	n.Float8Cache, n.QuantizesActivations = source.Float8Cache(), source.Float8Cache()
	used := map[string]bool{}
	for index := range n.Slots {
		s := &n.Slots[index]
		name := s.Name.In(source.Format())
		var present bool
		if s.Tensor, present = source.Tensor(name); !present {
			return fmt.Errorf("tensor %q is missing", name)
		}
		if err := checkTensor(s.Tensor, s.shape); err != nil {
			return err
		}
		if used[name] = true; s.input != nil && s.Tensor.Input().Level != 0 {
			*s.input, n.QuantizesActivations = s.Tensor.Input(), true
		}
	}
	for _, tensor := range source.Tensors() {
		switch {
		case used[tensor.Name], !strings.HasPrefix(tensor.Name, n.scope), matchesAny(n.ignoredTensors, tensor.Name), isEmptyBias(source, tensor):
		case source.Format() == checkpoint.Safetensors && tensor.Name == n.names.output().HF+".weight":
			embedding, _ := source.Tensor(n.names.embedding().HF + ".weight")
			if err := checkTiedCopy(ctx, source, embedding, tensor); err != nil {
				return err
			}
		default:
			return fmt.Errorf("tensor %q has no place in a %s model of this configuration", tensor.Name, n.Architecture)
		}
	}
	return nil
}

// isEmptyBias recognises the zeros that AutoGPTQ gives each layer that has no bias.
func isEmptyBias(source *checkpoint.Checkpoint, tensor checkpoint.Tensor) bool {
	stem, isBias := strings.CutSuffix(tensor.Name, ".bias")
	if weights, _ := source.Tensor(stem + ".weight"); !isBias || !weights.IsAssembled() || len(tensor.Shape) != 1 {
		return false
	}
	stored, err := io.ReadAll(source.Reader(tensor))
	return err == nil && len(bytes.Trim(stored, "\x00")) == 0
}

func checkTensor(tensor checkpoint.Tensor, shape []int) error {
	if err := tensor.Err(); err != nil {
		return err
	}
	if !tensor.Type.Decodable() {
		return fmt.Errorf("tensor %q has type %s, which is not supported", tensor.Name, tensor.Type)
	}
	if !slices.Equal(tensor.Shape, shape) {
		return fmt.Errorf("tensor %q has shape %v, but the configuration calls for %v", tensor.Name, tensor.Shape, shape)
	}
	return nil
}

// checkTiedCopy accepts an output layer beside a tied embedding only if it repeats it, as in the small Qwen3 models.
// Servers disagree about which of the two counts, so otherwise there is no one right answer.
func checkTiedCopy(ctx context.Context, source *checkpoint.Checkpoint, embedding, output checkpoint.Tensor) error {
	same := output.Type == embedding.Type && slices.Equal(output.Shape, embedding.Shape)
	const pieceSize = 1 << 18
	readers := [2]io.Reader{source.Reader(embedding), source.Reader(output)}
	pieces := [2][]byte{make([]byte, pieceSize), make([]byte, pieceSize)}
	for left := output.Size; same && left > 0; left -= pieceSize {
		if err := ctx.Err(); err != nil {
			return err
		}
		for i, reader := range readers {
			if _, err := io.ReadFull(reader, pieces[i][:min(left, pieceSize)]); err != nil {
				return fmt.Errorf("comparing tensor %q with %q: %w", output.Name, embedding.Name, err)
			}
		}
		same = bytes.Equal(pieces[0], pieces[1])
	}
	if !same {
		return fmt.Errorf("tie_word_embeddings is set, but tensor %q differs from %q", output.Name, embedding.Name)
	}
	return nil
}
