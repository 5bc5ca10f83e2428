package arch

import "github.com/inferdiff/inferdiff/reference-engine/internal/nn"

// mendOllama is for the files in Ollama's library. Their metadata lacks or misstates what Ollama knows of each family.
func mendOllama(s nn.Settings, architecture string) {
	const scaling = "rope.scaling.type"
	switch {
	case !s.IsGGUF():
	case architecture == "gptoss" && !s.Has("", scaling):
		s.SetGGUF(scaling, "yarn")
	case architecture == "glm4moelite" && s.Has("", "attention.key_length_mla"):
		// These keys and the plain ones are the other way round.
		s.SetGGUF("attention.key_length_mla", s.Number("", "attention.key_length", 0))
		s.SetGGUF("attention.value_length_mla", s.Number("", "attention.value_length", 0))
	case architecture == "gemma3":
		mendOllamaGemma3(s)
	}
}

func mendOllamaGemma3(s nn.Settings) {
	const epsilon, base, limit = "attention.layer_norm_rms_epsilon", "rope.freq_base", "final_logit_softcapping"
	// The multimodal models have no epsilon and nothing on RoPE, which is scaled in all of them.
	if !s.Has("", epsilon) && !s.Has("", base) {
		s.SetGGUF(epsilon, 1e-6)
		s.SetGGUF(base, 1e6)
		if !s.Has("", "rope.scaling.factor") {
			s.SetGGUF("rope.scaling.factor", 8.0)
		}
	}
	if s.Has("", "rope.local.freq_base") {
		s.SetGGUF("rope.freq_base_swa", s.Positive("", "rope.local.freq_base", nn.Required))
	}
	// The converter that wrote this key also gave Gemma 2's cap to a model that has none.
	if s.Has("", "rope.global.freq_base") {
		s.SetGGUF(base, s.Positive("", "rope.global.freq_base", nn.Required))
		if s.Number("", limit, 0) == 30 {
			s.SetGGUF(limit, 0.0)
		}
	}
}
