// Package convert writes a small Qwen3 or Llama model from a Hugging Face folder as a GGUF file that llama.cpp and Ollama load.
// It refuses a model that the file would not describe in full.
package convert

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"github.com/x448/float16"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/arch"
	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// GGUF's numbers for the types of tensors, and for a file whose matrices are F16.
const (
	f32Tensor, f16Tensor = 0, 1
	mostlyF16            = 1
)

var rotatedTensor = regexp.MustCompile(`\.attn_[qk]\.`)

// Options say what a GGUF file has besides a folder's network and template.
type Options struct {
	Name      string
	Tokenizer *tokenizer.Portable
	Integers  map[string]int // further metadata
}

// ToGGUF returns the model as a GGUF file with F16 matrices and F32 vectors. The same source gives the same bytes.
func ToGGUF(source *checkpoint.Checkpoint, options Options) ([]byte, error) {
	network, err := arch.Build(source)
	if err != nil {
		return nil, err
	}
	architecture := network.Architecture
	if source.Format() != checkpoint.Safetensors || architecture != "qwen3" && architecture != "llama" || network.RopeScaled {
		return nil, errors.New("only a qwen3 or llama folder without RoPE scaling can be converted")
	}

	var w writer
	w.text("general.architecture", architecture)
	w.text("general.name", options.Name)
	w.integer("general.file_type", mostlyF16)
	prefix := architecture + "."
	w.integer(prefix+"block_count", network.LayerCount)
	w.integer(prefix+"context_length", network.ContextLength)
	w.integer(prefix+"embedding_length", network.HiddenSize)
	w.integer(prefix+"feed_forward_length", network.FeedForwardSize)
	w.integer(prefix+"attention.head_count", network.Heads)
	w.integer(prefix+"attention.head_count_kv", network.KeyValueHeads)
	w.integer(prefix+"attention.key_length", network.HeadSize)
	w.integer(prefix+"attention.value_length", network.HeadSize)
	w.number(prefix+"attention.layer_norm_rms_epsilon", network.NormEpsilon)
	w.number(prefix+"rope.freq_base", float32(network.RopeBase))
	if architecture == "llama" {
		w.integer(prefix+"rope.dimension_count", network.HeadSize)
	}
	for _, key := range slices.Sorted(maps.Keys(options.Integers)) {
		w.integer(key, options.Integers[key])
	}
	if err := errors.Join(addTokenizer(&w, options.Tokenizer, network.VocabSize), addTemplates(&w, source)); err != nil {
		return nil, err
	}

	for _, slot := range network.Slots {
		interleavedHead := 0
		if architecture == "llama" && rotatedTensor.MatchString(slot.Name.GGUF) {
			interleavedHead = network.HeadSize
		}
		if err := addTensor(&w, source, slot.Name.HF, slot.Name.GGUF, interleavedHead); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", slot.Name.HF, err)
		}
	}
	return w.file(), nil
}

func addTemplates(w *writer, source *checkpoint.Checkpoint) error {
	plain, withTools, err := chat.Source(source)
	w.text("tokenizer.chat_template", plain)
	if withTools != "" {
		w.text("tokenizer.chat_template.tool_use", withTools)
	}
	return err
}

func addTensor(w *writer, source *checkpoint.Checkpoint, from, to string, interleavedHead int) error {
	tensor, present := source.Tensor(from)
	if !present {
		return errors.New("it is missing")
	}
	stored, err := io.ReadAll(source.Reader(tensor))
	if err != nil {
		return err
	}
	values := make([]float32, tensor.Len())
	if err := tensor.Type.Dequantize(values, stored); err != nil {
		return err
	}
	if interleavedHead > 0 {
		values = interleave(values, len(values)/tensor.Shape[0], interleavedHead)
	}
	if len(tensor.Shape) == 1 {
		w.tensor(to, tensor.Shape, f32Tensor, values)
		return nil
	}
	halves := make([]uint16, len(values))
	for i, value := range values {
		half := float16.Fromfloat32(value)
		if !half.IsFinite() {
			return fmt.Errorf("%g does not fit in F16", value)
		}
		halves[i] = half.Bits()
	}
	w.tensor(to, tensor.Shape, f16Tensor, halves)
	return nil
}

// interleave alternates the rows of each head's two halves, since GGUF's llama rotates neighbours.
func interleave(values []float32, rowLength, headSize int) []float32 {
	rows := slices.Collect(slices.Chunk(values, rowLength))
	interleaved := make([]float32, 0, len(values))
	for head := range slices.Chunk(rows, headSize) {
		for i := range headSize / 2 {
			interleaved = append(append(interleaved, head[i]...), head[headSize/2+i]...)
		}
	}
	return interleaved
}
