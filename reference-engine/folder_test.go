package engine_test

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"unicode"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// object is a JSON object.
type object = map[string]any

const (
	tinyVocabSize = 264 // 256 bytes, 2 control tokens and 6 padding rows
	tinyTemplate  = `{% for m in messages %}<|start|>{{ m.role + '\n' + m.content }}<|over|>{% endfor %}<|start|>{{ 'assistant\n' }}`
)

// tinyModel is a Llama with one layer of random weights, to be changed at will and then written.
type tinyModel struct {
	config, tokenizer, tokenizerConfig object
	firstWeight                        float32
	tensors                            map[string][]int                    // further ones, by their whole names
	edit                               func(name string, values []float32) // may change each tensor's random values
}

func newTinyModel() *tinyModel {
	// Byte-level BPE spells the bytes that are not visible with the characters from U+0100 on.
	vocabulary, substitute := object{}, rune(0x100)
	for b := range rune(256) {
		spelling := b
		if b == ' ' || !unicode.IsPrint(b) {
			spelling, substitute = substitute, substitute+1
		}
		vocabulary[string(spelling)] = b
	}
	return &tinyModel{
		config: object{
			"model_type": "llama", "vocab_size": tinyVocabSize, "max_position_embeddings": 1 << 16, "eos_token_id": 257,
			"num_hidden_layers": 1, "hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2,
		},
		tokenizer: object{
			"model":         object{"type": "BPE", "vocab": vocabulary, "merges": []string{}},
			"pre_tokenizer": object{"type": "ByteLevel"},
			"added_tokens": []object{
				{"id": 256, "content": "<|start|>", "special": true},
				{"id": 257, "content": "<|over|>", "special": true},
			},
		},
		tokenizerConfig: object{"eos_token": "<|over|>", "chat_template": tinyTemplate},
	}
}

// write saves the model as a Hugging Face folder named tiny.
func (m *tinyModel) write() string {
	GinkgoHelper()
	folder := filepath.Join(GinkgoT().TempDir(), "tiny")
	Expect(os.Mkdir(folder, 0o700)).To(Succeed())
	for name, content := range map[string][]byte{
		"config.json":           toJSON(m.config),
		"tokenizer.json":        toJSON(m.tokenizer),
		"tokenizer_config.json": toJSON(m.tokenizerConfig),
		"model.safetensors":     m.safetensors(),
	} {
		Expect(os.WriteFile(filepath.Join(folder, name), content, 0o600)).To(Succeed())
	}
	return folder
}

func (m *tinyModel) safetensors() []byte {
	const layer = "model.layers.0."
	weights := map[string][]int{
		"lm_head": {tinyVocabSize, 32}, "model.embed_tokens": {tinyVocabSize, 32}, "model.norm": {32},
		layer + "input_layernorm": {32}, layer + "post_attention_layernorm": {32},
		layer + "self_attn.q_proj": {32, 32}, layer + "self_attn.k_proj": {32, 32},
		layer + "self_attn.v_proj": {32, 32}, layer + "self_attn.o_proj": {32, 32},
		layer + "mlp.gate_proj": {64, 32}, layer + "mlp.up_proj": {64, 32}, layer + "mlp.down_proj": {32, 64},
	}
	shapes := map[string][]int{}
	for name, shape := range weights {
		shapes[name+".weight"] = shape
	}
	maps.Copy(shapes, m.tensors)
	random := rand.New(rand.NewPCG(1, 2))
	header := object{}
	var data []byte
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		start, count := len(data), 1
		for _, size := range shapes[name] {
			count *= size
		}
		values := make([]float32, count)
		for i := range values {
			values[i] = 2*random.Float32() - 1
		}
		if m.edit != nil {
			m.edit(name, values)
		}
		for _, value := range values {
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(value))
		}
		header[name] = object{"dtype": "F32", "shape": shapes[name], "data_offsets": []int{start, len(data)}}
	}
	binary.LittleEndian.PutUint32(data, math.Float32bits(m.firstWeight))
	text := toJSON(header)
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text, data)
}

func toJSON(value any) []byte {
	GinkgoHelper()
	data, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return data
}
