package arch

import "strings"

// Written is what whoever writes a model must know of its family, and a reader tells from the files.
type Written struct {
	GGUF string // general.architecture; empty if there is none
	// Tensors are those of a layer by which the engine knows the layout of the published folders.
	Tensors []string
	// Wrapped means that some server knows the family only by the type of its multimodal model.
	Wrapped bool
	// NeedsTower means that transformers has no class for the language model alone.
	NeedsTower bool
	// Square means that some server takes the heads together to be as wide as the model, whatever head_dim says.
	Square bool
	// Tiled means that GGUF reorders the value heads of delta nets.
	Tiled bool
	// DropsHead means that GGUF files are written without the MTP head, which llama.cpp or the engine cannot read there.
	DropsHead bool
}

// written has, by each family's first model type, what differs from the plain case.
var written = map[string]Written{
	"qwen2":            {Square: true},
	"granite":          {Square: true},
	"granitemoehybrid": {Square: true, GGUF: "granite"},
	"granitemoe":       {Square: true, Tensors: []string{"block_sparse_moe.input_linear.weight", "block_sparse_moe.router.layer.weight"}},
	"mistral":          {GGUF: "llama"},
	"gpt_oss":          {Tensors: []string{"mlp.experts.gate_up_proj", "mlp.router.weight"}},

	"gemma4_text":         {Tensors: gemma4Tensors},
	"gemma4_unified_text": {Tensors: gemma4Tensors, GGUF: "gemma4"},

	"qwen3_5_text":     {Wrapped: true, Tiled: true},
	"qwen3_5_moe_text": {Wrapped: true, Tiled: true, Tensors: []string{"mlp.experts.gate_up_proj"}},
	"qwen3_next":       {DropsHead: true, Tensors: []string{"linear_attn.in_proj_qkvz.weight", "linear_attn.in_proj_ba.weight"}},
	"glm5_next_text":   {Wrapped: true, NeedsTower: true},

	"glm4_moe_lite": {GGUF: "deepseek2", DropsHead: true},
	"kimi_k2":       {GGUF: "deepseek2"},
	"glm_moe_dsa":   {DropsHead: true},
}

var gemma4Tensors = []string{"experts.gate_up_proj", "router.proj.weight"}

// HowWritten takes a model type that Build has accepted.
func HowWritten(modelType string) Written {
	a, err := find(modelType, false)
	if err != nil {
		return Written{}
	}
	w := written[a.modelTypes[0]]
	if w.GGUF == "" {
		w.GGUF, _, _ = strings.Cut(a.gguf, " ")
	}
	return w
}
