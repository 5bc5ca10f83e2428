package packing

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// Method is the way in which a checkpoint says that it was quantized.
type Method struct {
	// Name is such as "FP8" or "AWQ 4-bit".
	Name string
	// Float8Cache says that servers keep keys and values in FP8, unless they are told otherwise.
	Float8Cache bool
	// Err says why the method is not supported.
	Err error

	// stem is given each stored tensor. If that holds a matrix's codes, it returns the stem of the parts' names.
	stem func(codes Part) (stem string, found bool)
	read func(g group, codes Part)
}

// ReadMethod returns nil for a folder that is not quantized. readFile gives nil for a file that is missing.
func ReadMethod(readFile func(name string) []byte) *Method {
	config := gjson.ParseBytes(readFile("config.json"))
	if settings := config.Get("quantization"); settings.IsObject() {
		return mlx(settings)
	}
	for _, key := range []string{"quantization_config", "text_config.quantization_config", "compression_config"} {
		if settings := config.Get(key); settings.IsObject() {
			return methodOf(strings.ToLower(settings.Get("quant_method").Str), settings)
		}
	}
	if settings := gjson.GetBytes(readFile("hf_quant_config.json"), "quantization"); settings.IsObject() {
		return modelOpt(settings)
	}
	if settings := gjson.ParseBytes(readFile("quantize_config.json")); settings.IsObject() {
		return methodOf(cmp.Or(settings.Get("quant_method").Str, "gptq"), settings)
	}
	return nil
}

func methodOf(name string, settings gjson.Result) *Method {
	switch {
	case name == "fp8", name == "fbgemm_fp8":
		return fp8(settings)
	case name == "mxfp4":
		return &Method{Name: "MXFP4", stem: ending("_blocks"), read: readMXFP4}
	case name == "compressed-tensors":
		return compressedTensors(settings)
	case name == "awq":
		return awq(settings)
	case name == "gptq":
		return gptq(settings)
	case strings.HasPrefix(name, "modelopt"), name == "" && settings.Get("quant_algo").Exists():
		return modelOpt(settings)
	}
	return &Method{Name: name, Err: fmt.Errorf("quantization_config with method %.60q is not supported "+
		"(supported: fp8, mxfp4, compressed-tensors, awq, gptq, modelopt and MLX's)", name)}
}

// refuse fails the method unless a setting is missing, or has one of the supported values.
func (m *Method) refuse(settings gjson.Result, key string, supported ...string) {
	value := settings.Get(key)
	for _, text := range supported {
		if strings.EqualFold(value.String(), text) {
			return
		}
	}
	if value.Type != gjson.Null && (!value.IsObject() || len(value.Map()) > 0) && m.Err == nil {
		m.Err = fmt.Errorf("%s with %s %.60q is not supported", m.Name, key, value.String())
	}
}

func ending(endings ...string) func(Part) (string, bool) {
	return func(codes Part) (string, bool) {
		for _, text := range endings {
			if stem, found := strings.CutSuffix(codes.Name, text); found {
				return stem, true
			}
		}
		return "", false
	}
}

// weightOf finds the codes that are named like plain weights, by their type.
func weightOf(types ...string) func(Part) (string, bool) {
	return func(codes Part) (string, bool) {
		stem, found := strings.CutSuffix(codes.Name, ".weight")
		return stem, found && codes.is(types...)
	}
}

// cacheScale matches what only a server with a quantized cache reads.
var cacheScale = regexp.MustCompile(`\.(k|v|q|kv|prob)_(scale|zero_point)$`)

// IsCacheScale reports whether a tensor of a quantized folder is of no consequence to the exact logits.
func IsCacheScale(name string) bool {
	// The plain search spares most of 200,000 names the pattern.
	return strings.Contains(name, "attn") && cacheScale.MatchString(name)
}

// Matrix returns the matrix whose codes are a given tensor, or nil if that is another kind of tensor.
func (m *Method) Matrix(codes Part, find func(name string) (Part, bool)) *Matrix {
	stem, found := m.stem(codes)
	if !found {
		return nil
	}
	g := group{&Matrix{Name: stem + ".weight"}, stem, find}
	if stem == codes.Name {
		g.Name = stem
	}
	if g.take(strings.TrimPrefix(codes.Name, stem)); g.Err == nil {
		m.read(g, codes)
	}
	if in := g.Input; in.GroupLen < 0 || in.GroupLen > 0 && longestBlock%in.GroupLen != 0 {
		g.failf("takes inputs in groups of %d, which does not divide %d", in.GroupLen, longestBlock)
	}
	return g.Matrix
}

func tileOf(sizes gjson.Result) tile {
	return tile{int(sizes.Get("0").Int()), int(sizes.Get("1").Int())}
}

// fp8 is DeepSeek's method, and that of transformers and vLLM.
func fp8(settings gjson.Result) *Method {
	block := tileOf(settings.Get("weight_block_size"))
	dynamic := quant.Input{Level: quant.InputFloat8, GroupLen: block.columns, PowerOfTwo: settings.Get("scale_fmt").Str == "ue8m0"}
	return &Method{
		Name: "FP8", Float8Cache: strings.HasPrefix(settings.Get("kv_cache_scheme").Str, "static"),
		// Stacked experts have no ending.
		stem: func(codes Part) (string, bool) {
			return strings.TrimSuffix(codes.Name, ".weight"), codes.is("F8_E4M3")
		},
		read: func(g group, codes Part) {
			g.setBytes(codes, g.need(".weight_scale_inv", ".weight_scale", "_scale_inv"), block)
			g.Input = dynamic
			if scale := g.take(".input_scale", ".activation_scale", "_activation_scale"); scale.present() && block.columns == 0 {
				g.Input = quant.Input{Level: quant.InputFloat8, Scale: g.inputScale(scale, itself)}
			}
		},
	}
}

// readMXFP4 is for gpt-oss, whose codes have a dimension for the blocks and one within them.
func readMXFP4(g group, codes Part) {
	if scales := g.need("_scales"); g.expect(codes, 3, "U8") {
		rank := len(codes.Shape)
		codes.Shape = append(codes.Shape[:rank-2:rank-2], product(codes.Shape[rank-2:]))
		g.setMicroscaled(codes, scales, 4)
	}
}

// GGUF finds the types to which llama.cpp gives a scale for each matrix.
func GGUF(find func(name string) (Part, bool)) *Method {
	return &Method{
		stem: func(codes Part) (string, bool) {
			stem, found := weightOf("NVFP4", "F8_E4M3")(codes)
			_, scaled := find(stem + ".scale")
			_, inputScaled := find(stem + ".input_scale")
			return stem, found && (scaled || inputScaled) && len(codes.Shape) > 1
		},
		read: func(g group, codes Part) {
			g.take(".input_scale")
			g.codes, g.Shape, g.Type = codes, codes.Shape, codes.Type
			switch scale := g.take(".scale"); {
			case !scale.present():
			case codes.is("F8_E4M3"):
				g.setBytes(codes, scale)
			default:
				g.Type = quant.ScaledNVFP4
				g.setOuter(scale, itself)
			}
		},
	}
}
