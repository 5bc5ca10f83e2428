package arch

// kimiK2 is DeepSeek-V3 under another name. From K2.5 on it is the text model of a multimodal one.
var kimiK2 = architecture{
	modelTypes: []string{"kimi_k2"},
	class:      "deepseek_v3",
	multimodal: "kimi_k25",
	defaults:   deepseekDefaults,
	build:      deepseek3.build,
}
