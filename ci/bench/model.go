package main

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

const float32Bytes = 4

// model is what the benchmark reads from the file itself, not trusting the engine's account.
type model struct {
	path, quantization string
	// folder marks safetensors, which only PyTorch loads too. Only their prefill is measured.
	folder             bool
	contextLength      int
	weightBytes        int64
	cacheBytesPerToken int64

	// Sizes for counting operations. Weights are those that a token uses, and are summed over all layers, as are the
	// queries. finalWeights are the last layer's, less its keys' and values'.
	attentionLayers, layerWeights, finalWeights, querySize, outputWeights float64
}

func (m model) quantized() bool {
	return !slices.Contains([]string{"F32", "F16", "BF16"}, m.quantization)
}

func (m model) title() string { return fmt.Sprintf("%s (%s)", filepath.Base(m.path), m.quantization) }

// These match the names in both formats.
var (
	layerNumber     = regexp.MustCompile(`(?:blk|layers)\.(\d+)\.`)
	keyOrValue      = regexp.MustCompile(`\.(attn_[kv]|[kv]_proj)\.weight$`)
	attentionOutput = regexp.MustCompile(`\.(attn_output|o_proj)\.weight$`)
	routedExperts   = regexp.MustCompile(`_exps\.|\.experts\.|block_sparse_moe\.(in|out)put_linear`)
)

func readModel(path string) (_ model, err error) {
	file, err := checkpoint.Open(path)
	if err != nil {
		return model{}, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	m := model{path: path, quantization: file.Quantization(), folder: file.Format() != checkpoint.GGUF}
	architecture, _ := file.Metadata().String("general.architecture")
	setting := func(_, gguf string) float64 {
		value, _ := file.Metadata().Float(architecture + "." + gguf)
		return value
	}
	if m.folder {
		config, err := file.ReadFile("config.json")
		if err != nil {
			return model{}, err
		}
		setting = func(hf, _ string) float64 { return gjson.GetBytes(config, hf).Float() }
	}
	m.contextLength = int(setting("max_position_embeddings", "context_length"))
	experts := max(1, setting("num_local_experts", "expert_count"), setting("num_experts", "expert_count"))
	m.addTensors(file.Tensors(), setting("num_experts_per_tok", "expert_used_count")/experts)
	return m, nil
}

func (m *model) addTensors(tensors []checkpoint.Tensor, shareOfExperts float64) {
	besidesCache := map[int]float64{0: 0}
	for _, tensor := range tensors {
		m.weightBytes += tensor.Size
		weights, place := float64(tensor.Len()), layerNumber.FindStringSubmatch(tensor.Name)
		switch {
		case routedExperts.MatchString(tensor.Name):
			weights *= shareOfExperts
		case len(tensor.Shape) != 2:
			continue
		}
		if place == nil {
			m.outputWeights = weights // the embedding has the same size
			continue
		}
		m.layerWeights += weights
		if keyOrValue.MatchString(tensor.Name) {
			// Each row of a key or value projection leaves one number in the cache for each token.
			m.cacheBytesPerToken += int64(tensor.Shape[0]) * float32Bytes
			continue
		}
		layer, _ := strconv.Atoi(place[1])
		besidesCache[layer] += weights
		if attentionOutput.MatchString(tensor.Name) {
			m.attentionLayers++
			m.querySize += float64(tensor.Shape[1])
		}
	}
	m.finalWeights = besidesCache[slices.Max(slices.Collect(maps.Keys(besidesCache)))]
}

// prefillOperations counts the multiplications and additions in the matrix products that a prompt needs. Of the last
// layer, the tokens before the last need only their keys and values.
func (m model) prefillOperations(length int) float64 {
	earlier := float64(length - 1)
	last := m.layerWeights + 2*m.querySize*float64(length) + m.outputWeights
	attention := m.querySize * earlier * (earlier + 1) * (m.attentionLayers - 1) / m.attentionLayers
	return 2 * (last + earlier*(m.layerWeights-m.finalWeights) + attention)
}
