package arch

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// harmlessSettings cannot change the logits of any architecture. They are patterns, as in path.Match.
var harmlessSettings = []string{
	// Where the file came from, and how to load it.
	"_*", "name_or_path", "model_name", "model_id", "base_model", "base_model_name_or_path", "*transformers_version", "unsloth_*", "is_llama_config",
	"transformers.js_config", "inferdiff_*", "auto_map", "auto_mapping", "custom_pipelines", "num_logits_to_keep", "max_model_len",
	"dtype", "torch_dtype", "use_bfloat16", "bf16", "fp16", "fp32", "torchscript", "attn_implementation", "use_flash_att*", "flash_att*", "*_tp_plan", "*_pp_plan",
	"pretraining_tp", "chunk_size_feed_forward", "use_cache", "cache_implementation", "return_dict*", "keys_to_ignore_at_inference",
	"output_attentions", "output_hidden_states", "output_past", "output_router_logits", "output_scores",
	"max_seq_len", "max_seq_length", "max_sequence_length", "*model_max_length", "seq_length",
	// Training, and other tasks.
	"*dropout*", "*_pdrop", "initializer_*", "init_method", "gradient_checkpointing", "*_loss_coef", "loss_type", "tf_legacy_loss",
	"id2label", "label2id", "num_labels", "problem_type", "finetuning_task", "task_specific_params", "is_decoder", "tie_encoder_decoder",
	// The tokenizer and the sampler.
	"*_token", "*_token_id", "*_token_ids", "*_token_index", "tokenizer_class", "tokenizer_name", "padding_side", "tokenizer_padding_side", "prefix", "generation_config",
	"do_sample", "temperature", "top_k", "top_p", "min_p", "typical_p", "*_penalty", "*_cutoff", "*no_repeat_ngram_size",
	"max_length", "min_length", "max_new_tokens", "num_beam*", "num_return_sequences", "early_stopping",
	"bad_words_ids", "*suppress_tokens", "remove_invalid_values", "renormalize_logits", "forced_decoder_ids",
	// A bias would show as a tensor, and these count only beside a setting that is checked.
	"bias", "attention_bias", "qkv_bias", "mlp_bias", "max_window_layers", "use_sliding_window", "num_experts_per_tok",
}

// harmlessGGUFSettings are written by converters for these architectures, and never read by llama.cpp.
var harmlessGGUFSettings = []string{"attention.layer_norm_epsilon", "use_parallel_residual"}

// harmlessTensors has the table that old checkpoints saved, and that transformers computes again.
var harmlessTensors = []string{"*.rotary_emb.inv_freq"}

// Text never passes through a vision or audio tower. Only Ollama's converter keeps one in the language model's GGUF file.
var (
	visionSettings = []string{
		"vision_*", "image_*", "video_*", "audio_*", "mm_tokens_per_image", "language_model_only",
		"spatial_merge_size", "multimodal_projector_bias", "projector_hidden_act", "use_unified_vision_chunk", "ignore_index",
		"vocab_size", "hidden_size", // copies of the language model's
	}
	ggufVisionSettings = []string{"vision.*", "clip.*", "audio.*", "mm.*", "image_token_index", "spatial_merge_size"}
	visionTensors      = []string{
		"vision_tower.*", "visual.*", "audio_tower.*", "multi_modal_projector.*", "mm_projector.*", "vision_embedder.*", "embed_vision.*", "embed_audio.*",
		"model.vision_tower.*", "model.visual.*", "model.audio_tower.*", "model.multi_modal_projector.*",
		"model.vision_embedder.*", "model.embed_vision.*", "model.embed_audio.*",
		"v.*", "a.*", "mm.*",
	}
)

func declareHarmless(s nn.Settings) {
	if s.IsGGUF() {
		s.Ignore(harmlessGGUFSettings...)
		return
	}
	s.Ignore(harmlessSettings...)
	s.Ignore("quantization", "quantization_config", "compression_config") // Package checkpoint reads these.
	s.Refuse("is_causal", "", true, "attention to later tokens")
	s.Refuse("is_encoder_decoder", "", false, "an encoder")
	s.Refuse("add_cross_attention", "", false, "cross-attention")
	s.Refuse("pruned_heads", "", map[string]any{}, "pruning")
}

// refuseUnsupported checks the settings that may be present only to say that a feature is off.
func refuseUnsupported(b *nn.Builder) {
	for _, s := range []struct {
		hf, gguf string
		off      any
		feature  string
	}{
		{"num_experts", "expert_count", 0, "a mixture of experts"},
		{"num_local_experts", "expert_used_count", 0, "a mixture of experts"},
		{"rope_interleaved", "", false, "RoPE on neighbouring elements"},
		{"rope_traditional", "", false, "RoPE on neighbouring elements"},
		{"position_embedding_type", "", "rope", "any but rope"},
		{"use_mrope", "", false, "multimodal RoPE"},
		{"", "rope.mrope_section", []int{}, "multimodal RoPE"},
		{"", "attention.value_length", b.HeadSize, "a value size that differs from the key size"},
		{"", "attention.head_dim", b.HeadSize, "a head size that differs from the key size"},
		{"", "attention.causal", true, "attention to later tokens"},
		{"", "pooling_type", 0, "an embedding model"},
	} {
		if b.Unread(s.hf, s.gguf) {
			b.Refuse(s.hf, s.gguf, s.off, s.feature)
		}
	}
	if b.Unread("hidden_act", "") {
		if activation := b.Text("hidden_act", "", "silu"); activation != "silu" && activation != "swish" {
			b.Failf("activation %.60q is not supported (supported: silu)", activation)
		}
	}
	if b.Unread("layer_types", "") {
		b.PerLayer("layer_types", "full_attention")
	}
	// Servers disagree on whether a window counts in an architecture that has none.
	if b.Unread("sliding_window", "attention.sliding_window") {
		if window := b.Number("sliding_window", "attention.sliding_window", 0); window > 0 && window < float64(b.ContextLength) {
			b.Failf("sliding_window is %g, but a sliding attention window is not supported in %s", window, b.Architecture)
		}
	}
}
