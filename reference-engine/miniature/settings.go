package miniature

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing/fstest"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/arch"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// object is a part of config.json. Its numbers keep their spelling, since transformers tells 1 from 1.0.
type object map[string]any

func (o object) object(key string) object {
	inner, _ := o[key].(map[string]any)
	return inner
}

// size returns 0 for a setting that is missing.
func (o object) size(key string) int {
	size, _ := strconv.Atoi(fmt.Sprint(o[key]))
	return size
}

// limit lowers those of the settings that are there, and are larger.
func (o object) limit(most int, keys ...string) {
	for _, key := range keys {
		if o.size(key) > most {
			o[key] = most
		}
	}
}

func (o object) json() []byte {
	text, _ := json.MarshalIndent(o, "", "  ") // It holds what was read as JSON, and integers.
	return append(text, '\n')
}

// settings is a config.json without a vision tower.
type settings struct {
	whole, text object // which are the same unless the family is known only by its multimodal type
	written     arch.Written
	hadHead     bool
}

// readSettings leaves out what a miniature lacks: quantization, other modalities, the model's own code and MTP.
func readSettings(config []byte) (s settings, err error) {
	config = checkpoint.QuoteNonFinite(config)
	decoder := json.NewDecoder(bytes.NewReader(config))
	decoder.UseNumber()
	if err := cmp.Or(checkpoint.ParseJSON(config, &struct{}{}), decoder.Decode(&s.whole)); err != nil {
		return s, fmt.Errorf("config.json: %w", err)
	}
	if s.text = s.whole.object("text_config"); s.text == nil {
		s.text = s.whole
	}
	for _, key := range []string{"quantization", "quantization_config", "compression_config", "auto_map", "torch_dtype", "transformers.js_config"} {
		delete(s.whole, key)
		delete(s.text, key)
	}
	network, err := s.declare()
	if err != nil {
		return s, err
	}
	s.written = arch.HowWritten(network.Architecture)
	// Where a multimodal model does not say, the engine goes by tensors, which are not at hand.
	tied := network.TiedOutput && (s.text["tie_word_embeddings"] != false || s.whole["tie_word_embeddings"] == true)
	heads := []string{"num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_layers"}
	s.hadHead = slices.ContainsFunc(heads, func(key string) bool { return s.text.size(key) > 0 })
	s.text.limit(0, heads...)
	if s.whole.object("text_config") != nil {
		s.unwrap()
	}
	s.text["tie_word_embeddings"], s.whole["tie_word_embeddings"] = tied, tied
	return s, nil
}

// unwrap makes a language model of a multimodal one.
func (s *settings) unwrap() {
	if s.written.NeedsTower {
		s.whole.object("vision_config").limit(1, "depth") // It gets no weights.
		return
	}
	outer, inner := fmt.Sprint(s.whole["model_type"]), fmt.Sprint(s.text["model_type"])
	classes, _ := s.text["architectures"].([]any)
	switch named, _ := s.whole["architectures"].([]any); {
	case len(classes) > 0:
	case len(named) > 0 && strings.HasPrefix(inner, outer):
		classes = []any{strings.Replace(fmt.Sprint(named[0]), "ConditionalGeneration", "CausalLM", 1)}
	default:
		classes = []any{strings.ToUpper(inner[:1]) + strings.TrimSuffix(inner[1:], "_text") + "ForCausalLM"}
	}
	if s.whole = s.text; s.written.Wrapped {
		s.whole = object{"model_type": outer, "text_config": map[string]any(s.text)}
	}
	s.whole["architectures"] = classes
}

// declare builds the network, in the layout of the family's published folders.
func (s settings) declare() (*nn.Network, error) {
	tensors := map[string][]int{}
	if s.written.NeedsTower {
		tensors["model.language_model.embed_tokens.weight"] = nil
	}
	for layer := range min(s.text.size("num_hidden_layers"), 1<<10) {
		for _, name := range s.written.Tensors {
			tensors[fmt.Sprintf("model.layers.%d.%s", layer, name)] = nil
		}
	}
	return arch.Build(checkpoint.Outline(fstest.MapFS{"config.json": {Data: s.whole.json()}}, nil, tensors))
}

const (
	// maxBytes bounds the weights, which a large vocabulary all but fills.
	maxBytes = 48 << 20
	// Ordinary prompts must outrun a window, and the longest an indexer, for those to matter.
	maxWindow, maxSelected = 128, 512
)

// shrink returns the network of the widest miniature that is small enough.
func (s settings) shrink() (*nn.Network, error) {
	original, err := s.declare()
	if err != nil {
		return nil, err
	}
	s.narrow(original)
	if err := s.shorten(); err != nil {
		return nil, err
	}
	var network *nn.Network
	for _, tied := range []bool{original.TiedOutput, true} {
		for _, scale := range []int{4, 2, 1} {
			s.text["tie_word_embeddings"], s.whole["tie_word_embeddings"] = tied, tied
			s.setWidth(original, scale)
			if network, err = s.declare(); err != nil || weightBytes(network) <= maxBytes {
				return network, err
			}
		}
	}
	if size := weightBytes(network); size > 2*maxBytes {
		return nil, fmt.Errorf("its vocabulary, heads and experts take %d MB even at the least width", size>>20)
	}
	return network, nil
}

func weightBytes(network *nn.Network) (total int) {
	for _, slot := range network.Slots {
		total += 2 * slot.Rows * slot.Columns
	}
	return total
}

// narrow lowers the sizes that no kernel is written for. Those of heads, and the routing, stay.
func (s settings) narrow(original *nn.Network) {
	t := s.text
	// Some of these have defaults, so what the network has read tells whether the family has them.
	read := original.InGGUF()
	set := func(key, gguf string, most int) {
		if size, _ := read.Int(gguf); size > 0 {
			t[key] = min(int(size), most)
		}
	}
	set("sliding_window", "attention.sliding_window", maxWindow)
	set("index_topk", "attention.indexer.top_k", maxSelected)
	set("q_lora_rank", "attention.q_lora_rank", 64)
	set("hidden_size_per_layer_input", "embedding_length_per_layer_input", 4)
	if keyHeads, _ := read.Int("ssm.group_count"); keyHeads > 0 {
		valueHeads, _ := read.Int("ssm.time_step_rank")
		t["linear_num_key_heads"], t["linear_num_value_heads"] = 2, 2*min(3, valueHeads/keyHeads)
	}
	if size, _ := read.Int("expert_feed_forward_length"); int(size) == original.FeedForwardSize && t["moe_intermediate_size"] == nil {
		t["intermediate_size"] = 32
	} else {
		set("moe_intermediate_size", "expert_feed_forward_length", 32)
	}
	t.limit(32, "expert_intermediate_size", "shared_expert_intermediate_size")
	t.limit(128, "intermediate_size", "shared_intermediate_size")
	if !read.Has("attention.kv_lora_rank") {
		t["head_dim"] = original.HeadSize
	}
	const gemmasCap = 30 // A lower one would flatten the best words into ties.
	if limit, _ := read.Float("final_logit_softcapping"); limit > 0 && limit < gemmasCap {
		t["final_logit_softcapping"] = json.Number(fmt.Sprint(gemmasCap, ".0"))
	}
	if t["query_pre_attn_scalar"] != nil {
		t["query_pre_attn_scalar"] = original.HeadSize // which GGUF assumes of a model with few layers
	}
}

// setWidth keeps heads sharing keys, if the original's do.
func (s settings) setWidth(original *nn.Network, scale int) {
	t, heads, width := s.text, 4, 32*scale
	switch {
	case s.written.Square:
		heads, width = scale, scale*original.HeadSize
	case original.InGGUF().Has("attention.kv_lora_rank"):
		heads = 2
	}
	keyHeads := heads
	if original.KeyValueHeads < original.Heads {
		keyHeads = max(1, min(original.KeyValueHeads, heads/2))
	}
	t["hidden_size"], t["num_attention_heads"], t["num_key_value_heads"] = width, heads, keyHeads
	s.whole.object("vision_config").limit(width, "out_hidden_size")
	t.limit(1, "num_global_key_value_heads")
	for layer := range t.object("per_layer_config") {
		t.object("per_layer_config").object(layer).limit(1, "num_key_value_heads")
	}
	if original.InGGUF().Has("hyper_connection.count") {
		t["linear_num_heads"] = heads
	}
	t.object("linear_attn_config").limit(heads, "num_heads")
	if t["mamba_n_heads"] != nil { // transformers checks these even in a model without such layers.
		t["mamba_n_heads"], t["mamba_d_head"] = 1, "auto"
	}
}

// shorten keeps the first layers, up to where each kind has come once.
func (s settings) shorten() error {
	t, layers := s.text, s.text.size("num_hidden_layers")
	// Layers that share keys and values then follow the first period.
	types, _ := t["layer_types"].([]any)
	if period := slices.Index(types, any("full_attention")) + 1; period > 0 && t.size("num_kv_shared_layers") > 0 {
		t["num_kv_shared_layers"] = layers - period
	}
	network, err := s.declare()
	if err != nil {
		return err
	}
	layers = network.LayerCount
	tensors := make([]int, layers)
	for _, slot := range network.Slots {
		if slot.Layer != nn.NoLayer {
			tensors[slot.Layer]++
		}
	}
	type kind struct {
		nn.Traits
		tensors int
	}
	kept, seen := min(2, layers), map[kind]bool{}
	for layer := range layers {
		if k := (kind{network.Traits(layer), tensors[layer]}); !seen[k] {
			seen[k], kept = true, max(kept, layer+1)
		}
	}

	t["num_hidden_layers"] = kept
	t.limit(max(0, t.size("num_kv_shared_layers")-(layers-kept)), "num_kv_shared_layers")
	t.limit(kept, "max_window_layers")
	for _, key := range []string{"layer_types", "mlp_layer_types", "no_rope_layers", "indexer_types", "index_topk_pattern", "sliding_window_pattern"} {
		switch value := t[key].(type) {
		case []any:
			t[key] = value[:min(kept, len(value))]
		case string:
			t[key] = value[:min(kept, len(value))]
		}
	}
	dropped := func(layer any) bool { return object{"": layer}.size("") >= kept }
	maps.DeleteFunc(t.object("per_layer_config"), func(layer string, _ any) bool { return dropped(layer) })
	for _, o := range []object{t, t.object("linear_attn_config")} {
		for _, key := range []string{"mlp_only_layers", "kda_layers", "full_attn_layers"} {
			if listed, is := o[key].([]any); is {
				o[key] = slices.DeleteFunc(listed, dropped)
			}
		}
	}
	return nil
}
