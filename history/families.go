package history

import "slices"

// WellKnown is the chat formats of well-known families in one, which stands in for a model's own. It need not list a
// marker that is spelled as <|name|>, which counts whatever the name. A spec holds it against the families' real templates.
var WellKnown = join(
	// ChatML and Hermes: Qwen, SmolLM, Granite 4, Nemotron 3
	ChatFormat{
		Markers:   []string{"<|im_start|>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>", "<think>", "</think>"},
		EndOfTurn: []string{"<|im_end|>", "<|endoftext|>"},
		Roles:     []string{"system", "user", "assistant", "tool"},
		Reasoning: []Tags{{Open: "<think>", Close: "</think>"}},
		Calls: []Tags{
			call("<tool_call>", jsonCall, "</tool_call>"),
			call("<tool_call>", "<function=NAME><parameter=KEY>VALUE</parameter></function>", "</tool_call>"),
		},
	},
	// Llama 3
	ChatFormat{
		Markers:   []string{"<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|python_tag|>"},
		EndOfTurn: []string{"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>"},
		Roles:     []string{"ipython"},
		Calls: []Tags{
			call("<|python_tag|>", `{"name":"NAME","parameters":`+jsonArguments+"}", ""),
			call("<function=", "NAME>"+jsonArguments, "</function>"),
		},
	},
	// Llama 2 and Mistral
	ChatFormat{
		Markers: []string{
			"[INST]", "[/INST]", "<<SYS>>", "<</SYS>>", "[TOOL_CALLS]", "[ARGS]", "[CALL_ID]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]",
			"[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[THINK]", "[/THINK]",
		},
		Control:   []string{"<unk>"},
		EndOfTurn: []string{"</s>"},
		Reasoning: []Tags{{Open: "[THINK]", Close: "[/THINK]"}},
		Calls:     []Tags{call("[TOOL_CALLS]", "NAME[CALL_ID]1[ARGS]"+jsonArguments, "")},
	},
	// Gemma
	ChatFormat{
		Markers:   []string{"<|turn>", "<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", "<|tool_response>", "<tool_response|>", `<|"|>`},
		Control:   []string{"<start_of_turn>", "<bos>", "<pad>"},
		EndOfTurn: []string{"<end_of_turn>", "<turn|>", "<eos>"},
		Roles:     []string{"model"},
		Reasoning: []Tags{{Open: "<|channel>thought", Close: "<channel|>"}},
		Calls:     []Tags{call("<|tool_call>", `call:NAME{KEY:<|"|>VALUE<|"|>}`, "<tool_call|>")},
	},
	// Phi and GLM
	ChatFormat{
		Markers:   []string{"<|assistant|>", "<|system|>", "<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"},
		Control:   []string{"[gMASK]", "<sop>"},
		EndOfTurn: []string{"<|end|>", "<|user|>", "<|observation|>"},
		Calls:     []Tags{call("<tool_call>", "NAME<arg_key>KEY</arg_key><arg_value>VALUE</arg_value>", "</tool_call>")},
	},
	// Harmony: gpt-oss. The recipient comes before the channel or after it.
	ChatFormat{
		Markers:   []string{"<|start|>", "<|channel|>", "<|message|>"},
		EndOfTurn: []string{"<|return|>", "<|call|>"},
		Reasoning: []Tags{{Open: "<|channel|>analysis<|message|>", Close: "<|end|><|start|>assistant<|channel|>final<|message|>"}},
		Calls: []Tags{
			{Open: "<|channel|>commentary", Example: "<|start|>assistant<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>" + jsonArguments},
			{Open: "to=functions.", Example: "<|start|>assistant to=functions.NAME<|channel|>commentary <|constrain|>json<|message|>" + jsonArguments},
		},
	},
	// DeepSeek
	ChatFormat{
		Markers:   []string{"<｜begin▁of▁sentence｜>", "<｜User｜>", "<｜Assistant｜>", "｜DSML｜"},
		EndOfTurn: []string{"<｜end▁of▁sentence｜>"},
		Calls: []Tags{
			call("<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>NAME<｜tool▁sep｜>"+jsonArguments+"<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>"),
			call("<｜DSML｜function_calls>", dsmlCall, "</｜DSML｜function_calls>"),
			call("<｜DSML｜tool_calls>", dsmlCall, "</｜DSML｜tool_calls>"),
			call("<｜DSML｜ calls>", `<｜DSML｜ invoke name="NAME"><｜DSML｜ parameter name="KEY">VALUE</｜DSML｜ parameter></｜DSML｜ invoke>`, "</｜DSML｜ calls>"),
		},
	},
	// Kimi
	ChatFormat{
		Markers: []string{"◁think▷", "◁/think▷"},
		Reasoning: []Tags{
			{Open: "◁think▷", Close: "◁/think▷"},
			{Open: "<|open|>think<|sep|>", Close: "<|close|>think<|sep|><|open|>response<|sep|>"},
		},
		Calls: []Tags{
			call("<|tool_calls_section_begin|>", "<|tool_call_begin|>NAME<|tool_call_argument_begin|>"+jsonArguments+"<|tool_call_end|>", "<|tool_calls_section_end|>"),
			call("<|open|>tools", `<|sep|><|open|>call tool="NAME"<|sep|><|open|>argument key="KEY"<|sep|>VALUE<|close|>argument<|sep|>`, "<|close|>tools"),
		},
	},
	// MiniMax and Apriel. Without JSON after it, <tool_calls> is ordinary XML.
	ChatFormat{
		Markers: []string{
			"<minimax:tool_call>", "</minimax:tool_call>", "]<]minimax[>[", "<mm:think>", "</mm:think>", "<tool_calls>[", "<tool_calls>\n{",
		},
		Control:   []string{"]~b]", "]~!b[", "<beginning_of_sentence>"},
		EndOfTurn: []string{"[e~[", "<end_of_sentence>"},
		Reasoning: []Tags{{Open: "<mm:think>", Close: "</mm:think>"}, {Close: "[BEGIN FINAL RESPONSE]"}},
		Calls: []Tags{
			call("<minimax:tool_call>", xmlCall, "</minimax:tool_call>"),
			call("]<]minimax[>[<tool_call>", xmlCall, "]<]minimax[>[</tool_call>"),
			call("<tool_calls>", "\n"+jsonCall, "</tool_calls>"),
			call("<tool_calls>", "["+jsonCall+"]", "</tool_calls>"),
		},
	},
	// Seed
	ChatFormat{
		Markers:   []string{"<seed:think>", "</seed:think>", "<seed:tool_call>", "</seed:tool_call>"},
		Control:   []string{"<seed:bos>"},
		EndOfTurn: []string{"<seed:eos>"},
		Reasoning: []Tags{{Open: "<seed:think>", Close: "</seed:think>"}},
		Calls:     []Tags{call("<seed:tool_call>", "<function=NAME><parameter=KEY>VALUE</parameter></function>", "</seed:tool_call>")},
	},
	// Cohere
	ChatFormat{
		Reasoning: []Tags{{Open: "<|START_THINKING|>", Close: "<|END_THINKING|>"}},
		Calls:     []Tags{call("<|START_ACTION|>", `[{"tool_name":"NAME","parameters":`+jsonArguments+"}]", "<|END_ACTION|>")},
	},
	// Hunyuan
	ChatFormat{
		Markers:   []string{"<think:opensource>", "</think:opensource>", "<tool_calls:opensource>", "</tool_calls:opensource>"},
		Reasoning: []Tags{{Open: "<think:opensource>", Close: "</think:opensource>"}},
		Calls:     []Tags{call("<tool_calls:opensource>", "NAME", "</tool_calls:opensource>")},
	},
	// Muse
	ChatFormat{
		Markers:   []string{"<atem:function_calls>", "</atem:function_calls>"},
		Reasoning: []Tags{{Open: "to=self<|message|>", Close: "<|eom|><|start|>assistant to=user<|message|>"}},
		Calls: []Tags{{
			Open: "<atem:function_calls>", Close: "</atem:function_calls>",
			Example: `<|start|>assistant to=NAME<|message|><atem:function_calls><atem:invoke name="NAME"></atem:invoke></atem:function_calls>`,
		}},
	},
	// Inkling
	ChatFormat{
		Reasoning: []Tags{{Open: "<|content_thinking|>", Close: "<|end_message|><|message_model|><|content_text|>"}},
		Calls:     []Tags{call("<|content_invoke_tool_json|>", `{"name":"NAME","args":`+jsonArguments+"}", "")},
	},
	// K2 Horizon
	ChatFormat{
		Markers:   []string{"<ifm|think>", "</ifm|think>", "<ifm|tool_calls>", "</ifm|tool_calls>"},
		EndOfTurn: []string{"<|ifm|im_end|>"},
		Reasoning: []Tags{{Open: "<ifm|think>", Close: "</ifm|think>"}},
		Calls: []Tags{call("<ifm|tool_calls>",
			"<ifm|tool_call>NAME<ifm|arg_key>KEY</ifm|arg_key><ifm|arg_type></ifm|arg_type><ifm|arg_value>VALUE</ifm|arg_value></ifm|tool_call>", "</ifm|tool_calls>")},
	},
	// Granite 3, LFM, OLMo 3, Nemotron 2, Apertus, Solar, GigaChat, Laguna and SmolVLM
	ChatFormat{
		Markers:   []string{"<function_calls>", "</function_calls>", "<TOOLCALL>", "</TOOLCALL>"},
		EndOfTurn: []string{"<SPECIAL_12>", "</assistant>", "<end_of_utterance>"},
		Calls: []Tags{
			call("<|tool_call|>", "["+jsonCall+"]", ""),
			call("<|tool_call_start|>", `[NAME(KEY="VALUE")]`, "<|tool_call_end|>"),
			call("<function_calls>", `NAME(KEY="VALUE")`, "</function_calls>"),
			call("<TOOLCALL>", "["+jsonCall+"]", "</TOOLCALL>"),
			call("<|tools_prefix|>", `[{"NAME":`+jsonArguments+"}]", "<|tools_suffix|>"),
			call("<|tool_calls|>", "<|tool_call:begin|>1<|tool_call:name|>NAME<|tool_call:args|>"+jsonArguments+"<|tool_call:end|>", ""),
			call("<|function_call|>", jsonCall, ""),
		},
	},
)

const (
	jsonArguments = `{"KEY":"VALUE"}`
	jsonCall      = `{"name":"NAME","arguments":` + jsonArguments + "}"
	xmlCall       = `<invoke name="NAME"><parameter name="KEY">VALUE</parameter></invoke>`
	dsmlCall      = `<｜DSML｜invoke name="NAME"><｜DSML｜parameter name="KEY">VALUE</｜DSML｜parameter></｜DSML｜invoke>`
)

func call(opening, body, closing string) Tags {
	return Tags{Open: opening, Close: closing, Example: opening + body + closing}
}

func join(families ...ChatFormat) (all ChatFormat) {
	for _, f := range families {
		all = ChatFormat{
			Markers: slices.Concat(all.Markers, f.EndOfTurn, f.Control, f.Markers), Control: append(all.Control, f.Control...),
			EndOfTurn: append(all.EndOfTurn, f.EndOfTurn...), Roles: append(all.Roles, f.Roles...),
			Reasoning: append(all.Reasoning, f.Reasoning...), Calls: append(all.Calls, f.Calls...),
		}
	}
	return all
}
