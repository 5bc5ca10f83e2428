// Package convert writes a small model from a Hugging Face folder as a GGUF file that llama.cpp and Ollama load. It
// follows what the architecture declares for each format, and refuses a model that the file would not describe in full.
package convert

import (
	"errors"
	"maps"
	"slices"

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

// Options say what a GGUF file has besides a folder's network and template.
type Options struct {
	Name      string
	Tokenizer *tokenizer.Portable
	Integers  map[string]int // further metadata
	DropHead  bool           // leaves out an MTP head
}

// ToGGUF returns the model as a GGUF file with F16 matrices and F32 vectors. The same source gives the same bytes.
func ToGGUF(source *checkpoint.Checkpoint, options Options) ([]byte, error) {
	network, err := arch.Build(source)
	if err != nil {
		return nil, err
	}
	c, err := newConversion(source, network, options.DropHead)
	if err != nil {
		return nil, err
	}
	var w writer
	w.text("general.architecture", c.written.GGUF)
	w.text("general.name", options.Name)
	w.integer("general.file_type", mostlyF16)
	c.addSettings(&w)
	for _, key := range slices.Sorted(maps.Keys(options.Integers)) {
		w.integer(key, options.Integers[key])
	}
	if err := errors.Join(addTokenizer(&w, options.Tokenizer, network.VocabSize), addTemplates(&w, source), c.addTensors(&w)); err != nil {
		return nil, err
	}
	return w.file(), nil
}

// firstSettings have the order in which canaries and puppets have been exported. An export must find its own bytes again.
var firstSettings = []string{
	"block_count", "context_length", "embedding_length", "feed_forward_length", "attention.head_count", "attention.head_count_kv",
	"attention.key_length", "attention.value_length", "attention.layer_norm_rms_epsilon", "rope.freq_base",
}

func (c *conversion) addSettings(w *writer) {
	settings, prefix := c.file.Asked(), c.written.GGUF+"."
	delete(settings, prefix+"vocab_size") // The tokenizer's is the same.
	if c.written.GGUF == "qwen3" {
		delete(settings, prefix+"rope.dimension_count")
	}
	for _, key := range firstSettings {
		w.setting(prefix+key, settings[prefix+key])
		delete(settings, prefix+key)
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		w.setting(key, settings[key])
	}
}

func addTemplates(w *writer, source *checkpoint.Checkpoint) error {
	plain, withTools, err := chat.Source(source)
	w.text("tokenizer.chat_template", plain)
	if withTools != "" {
		w.text("tokenizer.chat_template.tool_use", withTools)
	}
	return err
}
