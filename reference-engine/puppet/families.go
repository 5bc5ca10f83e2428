package puppet

import (
	"slices"
	"strings"
)

// family is what a template does not say about the models that use it, and what servers call their parsers.
type family struct {
	name  string
	signs []string // are all in its templates

	// Its tokenizers have these markers, besides those that are spelled like control tokens.
	control, visible []string
	// keptByModelType says that servers show the visible markers even as control tokens, but only for the family's own
	// architecture, which a puppet lacks.
	keptByModelType bool
	bos             string
	ends            []string // of a turn, the usual one first. If there are none, the template shows it

	// The names are those of vLLM 0.36, SGLang 1.0, Ollama 0.24 and mlx-lm 0.32.
	vllm, sglang parsers
	ollama       ollamaParts
	mlx          string
}

// parsers are empty where a server has none.
type parsers struct{ calls, reasoning string }

// ollamaParts are built into Ollama. Without a parser, it takes calls that are JSON after a tag.
type ollamaParts struct{ renderer, parser, tag string }

func builtIn(name string) ollamaParts { return ollamaParts{renderer: name, parser: name} }

var jsonAfterTag = ollamaParts{tag: "<tool_call>"}

// thinkTags show that a template has reasoning.
var thinkTags = []string{"think>", "[THINK]", "<|channel", "<|open|>"}

// commonTags are visible tokens in every family that writes them.
var commonTags = []string{"<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"}

// families are tried in order.
var families = []family{
	{
		name: "Harmony", signs: []string{"<|channel|>", "<|call|>"},
		visible: []string{"<|start|>", "<|end|>", "<|channel|>", "<|message|>", "<|constrain|>"}, keptByModelType: true,
		ends: []string{"<|return|>", "<|call|>"},
		// vLLM has its parser only for gpt-oss's own architecture. SGLang's reads calls in another order than the template
		// writes them, and knows their end by its id.
		sglang: parsers{reasoning: "gpt-oss"}, ollama: ollamaParts{parser: "harmony"},
	},
	gemma4(`<|channel>thought\n<channel|>`, "gemma4-large"),
	gemma4("<tool_call|>", "gemma4-small"),
	glm("GLM 4.7", "}<arg_key>", "glm47", "glm47", builtIn("glm-4.7")),
	glm("GLM 4.5", "<arg_key>", "glm45", "glm", ollamaParts{}),
	{
		name: "Laguna", signs: []string{"</assistant>", "<arg_key>"},
		control: []string{"〈|EOS|〉", "<assistant>"}, ends: []string{"</assistant>"},
		vllm: parsers{"poolside_v1", "poolside_v1"}, sglang: parsers{"poolside_v1", "poolside_v1"}, ollama: builtIn("laguna"), mlx: "laguna",
	},
	deepSeek("DeepSeek V4.1", []string{"｜DSML｜ calls>"}, parsers{"deepseek_v41", "deepseek_v41"}, parsers{"deepseekv41", "deepseek-v41"}, ollamaParts{}),
	deepSeek("DeepSeek V3.2", []string{"｜DSML｜", "function_calls>"}, parsers{"deepseek_v32", "deepseek_v3"}, parsers{"deepseekv32", "deepseek-v3"}, ollamaParts{}),
	deepSeek("DeepSeek V4", []string{"｜DSML｜"}, parsers{"deepseek_v4", "deepseek_v4"}, parsers{"deepseekv4", "deepseek-v4"}, ollamaParts{}),
	deepSeek("DeepSeek V3", []string{"<｜tool▁sep｜>", "```json"}, parsers{"deepseek_v3", "deepseek_r1"}, parsers{"deepseekv3", "deepseek-r1"}, ollamaParts{}),
	deepSeek("DeepSeek V3.1", []string{"<｜tool▁sep｜>"}, parsers{"deepseek_v31", "deepseek_v3"}, parsers{"deepseekv31", "deepseek-v3"},
		ollamaParts{renderer: "deepseek3.1", parser: "deepseek3"}),
	{
		name: "Kimi K2", signs: []string{"<|tool_calls_section_begin|>"},
		visible: []string{"<|tool_calls_section_begin|>", "<|tool_calls_section_end|>", "<|tool_call_begin|>", "<|tool_call_argument_begin|>", "<|tool_call_end|>"},
		vllm:    parsers{"kimi_k2", "kimi_k2"}, sglang: parsers{"kimi_k2", "kimi_k2"}, mlx: "kimi_k2",
	},
	{
		name: "Kimi K3", signs: []string{"<|open|>", "<|end_of_msg|>"}, ends: []string{"<|end_of_msg|>"},
		vllm: parsers{"kimi_k3", "kimi_k3"}, sglang: parsers{"kimi_k3", "kimi_k3"}, mlx: "kimi_k3",
	},
	{
		name: "MiniMax M2", signs: []string{"<minimax:tool_call>"},
		control: []string{"]~!b[", "]~b]"}, visible: []string{"<minimax:tool_call>", "</minimax:tool_call>"}, ends: []string{"[e~["},
		vllm: parsers{"minimax_m2", "minimax_m2"}, sglang: parsers{"minimax-m2", "minimax"}, mlx: "minimax_m2",
	},
	{
		name: "MiniMax M3", signs: []string{"]<]minimax[>["},
		control: []string{"]~!b[", "]~b]"}, visible: []string{"]<]minimax[>[", "<mm:think>", "</mm:think>"}, ends: []string{"[e~["},
		vllm: parsers{"minimax_m3", "minimax_m3"}, sglang: parsers{"minimax-m3", "minimax-m3"},
	},
	{
		name: "MiniMax M1", signs: []string{"<beginning_of_sentence>"},
		control: []string{"<begin_of_document>", "<beginning_of_sentence>"}, ends: []string{"<end_of_sentence>"},
	},
	mistral("Mistral", "[ARGS]", ollamaParts{parser: "ministral"}),
	mistral("Mistral with lists of calls", "[INST]", ollamaParts{tag: "[TOOL_CALLS]["}),
	{
		name: "Nemotron 3", signs: []string{"<function=", "truncate_history_thinking"},
		vllm: parsers{"qwen3_coder", "nemotron_v3"}, sglang: parsers{"qwen3_coder", "nemotron_3"}, ollama: builtIn("nemotron-3-nano"), mlx: "qwen3_coder",
	},
	qwenXML("Qwen XML with reasoning", builtIn("qwen3.5"), "<think>", "<|vision_start|>"),
	// Other makers' models have Qwen's calls in prompts of their own.
	qwenXML("Qwen XML with reasoning", ollamaParts{parser: "qwen3.5"}, "<think>"),
	qwenXML("Qwen XML", builtIn("qwen3-coder"), "<parameter="),
	hermes("Granite 4", "granite4", jsonAfterTag, "<|start_of_role|>"),
	hermes("Hermes", "hermes", builtIn("qwen3-vl-thinking"), `"arguments"`, "<|vision_start|>", "<think>"),
	hermes("Hermes", "hermes", builtIn("qwen3-vl-instruct"), `"arguments"`, "<|vision_start|>"),
	hermes("Hermes", "hermes", jsonAfterTag, `"arguments"`),
	{
		// Its models that reason and those that do not have one template.
		name: "LFM2", signs: []string{"<|tool_call_start|>"},
		visible: []string{"<|tool_call_start|>", "<|tool_call_end|>"}, bos: "<|startoftext|>",
		vllm: parsers{calls: "lfm2"}, sglang: parsers{calls: "lfm2"}, ollama: builtIn("lfm2"), mlx: "pythonic",
	},
	{
		name: "Olmo 3", signs: []string{"<function_calls>", "<functions>"},
		visible: []string{"<functions>", "</functions>", "<function_calls>", "</function_calls>"},
		vllm:    parsers{calls: "olmo3"}, ollama: builtIn("olmo3"),
	},
	{
		name: "Llama 3", signs: []string{"<|start_header_id|>", `"parameters": `},
		control: []string{"<|python_tag|>"}, bos: "<|begin_of_text|>", ends: []string{"<|eot_id|>", "<|eom_id|>"},
		vllm: parsers{calls: "llama3_json"}, sglang: parsers{calls: "llama3"}, ollama: ollamaParts{tag: " "},
	},
}

func gemma4(sign, renderer string) family {
	return family{
		name: "Gemma 4", signs: []string{"<|tool_call>", sign},
		visible: []string{"<|tool_call>", "<tool_call|>", "<tool_response|>", `<|"|>`, "<|channel>", "<channel|>"}, keptByModelType: true,
		bos: "<bos>", ends: []string{"<turn|>", "<|tool_response>"},
		vllm: parsers{"gemma4", "gemma4"}, sglang: parsers{"gemma4", "gemma4"}, ollama: ollamaParts{renderer: renderer, parser: "gemma4"}, mlx: "gemma4",
	}
}

func glm(name, sign, vllm, sglang string, ollama ollamaParts) family {
	return family{
		name: name, signs: []string{"<|observation|>", sign},
		control: []string{"[gMASK]", "<sop>"}, visible: []string{"<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"},
		ends: []string{"<|user|>", "<|observation|>"},
		vllm: parsers{vllm, vllm}, sglang: parsers{sglang, "glm45"}, ollama: ollama, mlx: "glm47",
	}
}

func deepSeek(name string, signs []string, vllm, sglang parsers, ollama ollamaParts) family {
	return family{
		name: name, signs: signs,
		visible: []string{
			"<｜User｜>", "<｜Assistant｜>", "｜DSML｜",
			"<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>", "<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>", "<｜tool▁sep｜>",
			"<｜tool▁outputs▁begin｜>", "<｜tool▁outputs▁end｜>", "<｜tool▁output▁begin｜>", "<｜tool▁output▁end｜>",
		},
		bos: "<｜begin▁of▁sentence｜>", ends: []string{"<｜end▁of▁sentence｜>"},
		vllm: vllm, sglang: sglang, ollama: ollama,
	}
}

func mistral(name, sign string, ollama ollamaParts) family {
	return family{
		name: name, signs: []string{"[TOOL_CALLS]", sign}, bos: "<s>", ends: []string{"</s>"},
		vllm: parsers{"mistral", "mistral"}, sglang: parsers{"mistral", "mistral"}, ollama: ollama, mlx: "mistral",
	}
}

func qwenXML(name string, ollama ollamaParts, signs ...string) family {
	return family{
		name: name, signs: append(signs, "<tool_call>", "<function="),
		vllm: parsers{"qwen3_coder", "qwen3"}, sglang: parsers{"qwen3_coder", "qwen3"}, ollama: ollama, mlx: "qwen3_coder",
	}
}

func hermes(name, vllm string, ollama ollamaParts, signs ...string) family {
	return family{
		name: name, signs: append(signs, "<tool_call>"),
		vllm: parsers{vllm, "qwen3"}, sglang: parsers{"qwen", "qwen3"}, ollama: ollama, mlx: "json_tools",
	}
}

// familyOf returns one without a name if it knows none.
func familyOf(template string) family {
	template = strings.ReplaceAll(template, `\"`, `"`)
	has := func(text string) bool { return strings.Contains(template, text) }
	i := slices.IndexFunc(families, func(f family) bool {
		return !slices.ContainsFunc(f.signs, func(sign string) bool { return !has(sign) })
	})
	if i < 0 {
		return family{}
	}
	f := families[i]
	if !slices.ContainsFunc(thinkTags, has) {
		f.vllm.reasoning, f.sglang.reasoning = "", ""
	}
	return f
}
