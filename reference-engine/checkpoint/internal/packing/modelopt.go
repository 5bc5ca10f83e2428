package packing

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// modelOpt is NVIDIA's Model Optimizer.
func modelOpt(settings gjson.Result) *Method {
	if nested := settings.Get("quantization"); nested.IsObject() {
		settings = nested
	}
	common, modules := strings.ToUpper(settings.Get("quant_algo").Str), settings.Get("quantized_layers").Map()
	m := &Method{
		Name: strings.TrimPrefix(common, "W4A16_"), stem: weightOf("U8", "F8_E4M3"),
		Float8Cache: settings.Get("kv_cache_quant_algo").Str != "" || settings.Get("kv_cache_scheme").Type != gjson.Null,
	}
	m.refuse(settings, "quant_algo", "FP8", "FP8_PER_CHANNEL_PER_TOKEN", "FP8_PB_WO", "W8A16_FP8", "MXFP8", "NVFP4", "W4A16_NVFP4", "MIXED_PRECISION")
	if strings.Contains(strings.TrimPrefix(common, "MXFP8"), "FP8") {
		m.Name = "FP8"
	}
	m.read = func(g group, codes Part) {
		const blockLen = 128
		scales, input := g.need(".weight_scale"), g.take(".input_scale")
		switch {
		case !g.expect(codes, 2, "U8", "F8_E4M3"):
			return
		case codes.is("U8"):
			if g.setNVFP4(codes, scales, g.need(".weight_scale_2"), itself); input.present() {
				g.Input = quant.Input{Level: quant.InputFloat4, GroupLen: 16, Scale: g.inputScale(input, itself)}
			}
		case scales.is("U8", "F8_E8M0"):
			g.setMicroscaled(codes, scales, 8)
			g.Input = quant.Input{Level: quant.InputFloat8, GroupLen: 32, PowerOfTwo: true}
		default:
			g.setBytes(codes, scales, tile{blockLen, blockLen})
			if g.Input.Level = quant.InputFloat8; input.present() {
				g.Input.Scale = g.inputScale(input, itself)
			} else if g.scales.rows == blockLen { // Despite that method's name, vLLM quantizes its inputs.
				g.Input.GroupLen = blockLen
			}
		}
		module := g.stem
		if layer, _, isExpert := strings.Cut(module, ".experts."); isExpert && !modules[module].Exists() {
			module = layer + ".experts" // A layer's experts have one entry.
		}
		if strings.Contains(cmp.Or(modules[module].Get("quant_algo").Str, common), "A16") {
			g.Input = quant.Input{}
		}
	}
	return m
}
