package gpucheck

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/arch"
)

// Shape is the size of a Llama model whose output layer is its embedding, and whose heads have 64 elements.
type Shape struct{ Layers, Hidden, FeedForward, Vocabulary, Context int }

// SmolLM2 is the shape of SmolLM2-1.7B.
var SmolLM2 = Shape{Layers: 24, Hidden: 2048, FeedForward: 8192, Vocabulary: 49152, Context: 8192}

func (s Shape) config() object {
	return object{
		"architectures": []string{"LlamaForCausalLM"}, "model_type": "llama", "tie_word_embeddings": true,
		"num_hidden_layers": s.Layers, "hidden_size": s.Hidden, "intermediate_size": s.FeedForward, "vocab_size": s.Vocabulary,
		"num_attention_heads": s.Hidden / 64, "max_position_embeddings": s.Context, "rope_theta": 130000, "rms_norm_eps": 1e-5,
	}
}

// withGenerated lends a folder with a model of random weights.
func withGenerated(config object, use func(folder string) error) error {
	folder, err := os.MkdirTemp("", "inferdiff-model-")
	if err != nil {
		return err
	}
	if err = generate(folder, config); err != nil {
		err = fmt.Errorf("writing the generated model: %w", err)
	} else {
		err = use(folder)
	}
	return errors.Join(err, os.RemoveAll(folder))
}

// generate fills a folder with a model of random BF16 weights, and the canary's tokenizer.
func generate(folder string, config object) error {
	text, err := json.Marshal(config)
	err = errors.Join(err, os.WriteFile(filepath.Join(folder, "config.json"), text, 0o600))
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json"} {
		text, readErr := fs.ReadFile(canary.Model(), name)
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(folder, name), text, 0o600))
	}
	// The engine says which tensors a configuration calls for, given a model that has none.
	path := filepath.Join(folder, "model.safetensors")
	if err = errors.Join(err, writeWeights(path, nil, 1)); err != nil {
		return err
	}
	empty, err := checkpoint.Open(folder)
	if err != nil {
		return err
	}
	network, err := arch.Build(empty)
	if err = errors.Join(err, empty.Close()); err != nil {
		return err
	}
	shapes := map[string][]int{}
	for _, slot := range network.Slots {
		shapes[slot.Name.HF] = slot.Shape()
	}
	return writeWeights(path, shapes, 1/math.Sqrt(float64(network.HiddenSize)))
}

func bytesOf(shape []int) int {
	size := 2
	for _, length := range shape {
		size *= length
	}
	return size
}

// writeWeights gives norms weights of 1, and all else noise with the given standard deviation.
func writeWeights(path string, shapes map[string][]int, deviation float64) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	names, entries, offset := slices.Sorted(maps.Keys(shapes)), object{}, 0
	for _, name := range names {
		end := offset + bytesOf(shapes[name])
		entries[name], offset = object{"dtype": "BF16", "shape": shapes[name], "data_offsets": []int{offset, end}}, end
	}
	header, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	header = append(header, bytes.Repeat([]byte{' '}, -len(header)&7)...)
	if _, err := file.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
		return err
	}

	// Stretches of one pool of noise are much quicker to write than billions of draws.
	const stretch = 1 << 20
	random, noise := rand.New(rand.NewPCG(1, 2)), make([]byte, 0, 4*stretch)
	for len(noise) < cap(noise) {
		weight := float32(random.NormFloat64() * deviation)
		noise = binary.LittleEndian.AppendUint16(noise, uint16(math.Float32bits(weight)>>16))
	}
	ones := bytes.Repeat([]byte{0x80, 0x3f}, stretch/2)
	for _, name := range names {
		for left := bytesOf(shapes[name]); left > 0; left -= stretch {
			values := noise[2*random.IntN(stretch):]
			if strings.Contains(name, "norm") {
				values = ones
			}
			if _, err := file.Write(values[:min(left, stretch)]); err != nil {
				return err
			}
		}
	}
	return nil
}
