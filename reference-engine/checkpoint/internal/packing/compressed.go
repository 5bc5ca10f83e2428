package packing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// scheme is one of the config_groups of compressed-tensors.
type scheme struct {
	weights, inputs numbers
	names           []string // of modules, or of their classes
	patterns        []*regexp2.Regexp
}

// numbers says how weights or inputs are quantized. Without bits, they are not.
type numbers struct {
	floating, symmetric bool
	reordered           bool // groups are scattered along the row
	bits                int
	tile                tile // the zero value is a row or the whole
}

func readNumbers(settings gjson.Result) numbers {
	n := numbers{
		floating: settings.Get("type").Str == "float", symmetric: settings.Get("symmetric").Type != gjson.False,
		bits: int(settings.Get("num_bits").Int()), tile: tileOf(settings.Get("block_structure")),
		reordered: settings.Get("actorder").Str == "group",
	}
	if groupLen := int(settings.Get("group_size").Int()); groupLen > 0 {
		n.tile = tile{1, groupLen}
	}
	return n
}

func (n numbers) name() string {
	switch {
	case !n.floating:
		return fmt.Sprintf("INT%d", n.bits)
	case n.tile == tile{1, 16}:
		return fmt.Sprintf("NVFP%d", n.bits)
	case n.tile == tile{1, 32}:
		return fmt.Sprintf("MXFP%d", n.bits)
	}
	return fmt.Sprintf("FP%d", n.bits)
}

func compressedTensors(settings gjson.Result) *Method {
	m := &Method{Name: "compressed-tensors", Float8Cache: settings.Get("kv_cache_scheme").IsObject()}
	m.refuse(settings, "transform_config")
	m.refuse(settings, "sparsity_config.format", "dense")
	m.refuse(settings, "format", "float-quantized", "int-quantized", "naive-quantized", "pack-quantized",
		"nvfp4-pack-quantized", "mxfp4-pack-quantized", "mxfp8-quantized", "mixed-precision", "dense")
	var schemes []scheme
	var names []string
	for _, group := range settings.Get("config_groups").ForEach {
		s := scheme{weights: readNumbers(group.Get("weights")), inputs: readNumbers(group.Get("input_activations"))}
		for _, target := range group.Get("targets").Array() {
			if source, isPattern := strings.CutPrefix(target.Str, "re:"); !isPattern {
				s.names = append(s.names, target.Str)
			} else if pattern, err := regexp2.Compile("^(?:" + source + ")"); err == nil {
				pattern.MatchTimeout = time.Second
				s.patterns = append(s.patterns, pattern)
			} else {
				m.Err = fmt.Errorf("the target %.200q in quantization_config is not a pattern", target.Str)
			}
		}
		if s.weights.bits > 0 {
			schemes, names = append(schemes, s), append(names, s.weights.name())
		}
	}
	m.Name = cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), "+"), m.Name)
	m.stem = func(codes Part) (string, bool) {
		if stem, found := ending(".weight_packed")(codes); found {
			return stem, true
		}
		return weightOf("F8_E4M3", "I8")(codes)
	}
	m.read = func(g group, codes Part) {
		if s, found := schemeFor(schemes, g.stem); found {
			s.readWeights(g, codes)
			s.readInput(g)
		} else {
			g.failf("is the target of none of the config_groups")
		}
	}
	return m
}

// schemeFor prefers a module's name to a pattern, and that to its class.
func schemeFor(schemes []scheme, module string) (scheme, bool) {
	for _, targets := range []func(scheme) bool{
		func(s scheme) bool { return len(schemes) == 1 || slices.Contains(s.names, module) },
		func(s scheme) bool {
			return slices.ContainsFunc(s.patterns, func(pattern *regexp2.Regexp) bool {
				matches, _ := pattern.MatchString(module) // One that takes too long matches nothing.
				return matches
			})
		},
		func(s scheme) bool {
			return strings.Contains(module, "embed_tokens") && slices.Contains(s.names, "Embedding")
		},
		func(s scheme) bool { return slices.Contains(s.names, "Linear") },
	} {
		if i := slices.IndexFunc(schemes, targets); i >= 0 {
			return schemes[i], true
		}
	}
	return scheme{}, false
}

func (s scheme) readWeights(g group, codes Part) {
	scales, zeros, order := g.need(".weight_scale"), g.take(".weight_zero_point"), g.takeOrder(".weight_g_idx", s.weights.reordered)
	g.take(".weight_shape")
	switch w := s.weights; {
	case g.Err != nil:
	case codes.is("I32") && !w.floating:
		readPacked(g, w, codes, scales, zeros, order)
	case !w.symmetric || order.present():
		g.failf("has zero points or reordered groups, which are supported only in the format pack-quantized")
	case w.name() == "NVFP4" && g.expect(codes, 2, "U8"):
		g.setNVFP4(codes, scales, g.need(".weight_global_scale"), inverse)
	case w.name() == "MXFP4" && g.expect(codes, 2, "U8"):
		g.setMicroscaled(codes, scales, 4)
	default:
		g.setBytes(codes, scales, w.tile)
	}
}

// readPacked is for integers that are raised by half their range, as are the zero points, which are packed along the outputs.
func readPacked(g group, w numbers, codes, scales, zeros, order Part) {
	if !g.expect(codes, 2, "I32") || !g.expect(scales, 0, wideFloats...) || !g.setCodes(codes, w.bits) {
		return
	}
	grid := g.gridOf(scales, w.tile)
	if w.symmetric && (w.bits <= 4 || w.bits == 8) {
		g.setScales(grid, quant.Assembly{Codes: quant.Centered, Bits: w.bits})
		g.reorder(order)
		return
	}
	g.setScales(grid, quant.Assembly{Codes: quant.Unsigned, Bits: w.bits, Offset: quant.Float32})
	rows, groups := g.rows(), scales.len()/g.rows()
	switch {
	case w.symmetric:
		g.prepare = func(p *planes) error { return p.setZeroPoints(nil, 1<<(w.bits-1)) }
	case !zeros.present():
		g.need(".weight_zero_point")
	case !zeros.is("I32") || g.count() > 1 || grid.rows > 1 || !slices.Equal(zeros.Shape, []int{(rows*w.bits + 31) / 32, groups}):
		g.refuse(zeros)
	default:
		g.prepare = func(p *planes) error {
			byGroup, err := zeros.transposed()
			if err != nil {
				return err
			}
			points, err := unpackRows(byGroup, rows, w.bits)
			if err != nil {
				return err
			}
			return p.setZeroPoints(transpose(points, groups, rows, 1), 0)
		}
	}
	g.reorder(order)
}

func (s scheme) readInput(g group) {
	scale, global, zero := g.take(".input_scale"), g.take(".input_global_scale"), g.take(".input_zero_point")
	in := s.inputs
	g.Input = quant.Input{GroupLen: in.tile.columns, PowerOfTwo: strings.HasPrefix(in.name(), "MX")}
	switch {
	case in.bits == 0 || in.bits >= 16:
		g.Input = quant.Input{}
		return
	case in.floating && in.bits == 4:
		g.Input.Level = quant.InputFloat4
	case in.floating && in.bits == 8:
		g.Input.Level = quant.InputFloat8
	case in.bits == 8:
		g.Input.Level = quant.InputInt8
	default:
		g.failf("takes inputs in %s, which is not supported", in.name())
	}
	if global.present() {
		g.Input.Scale = g.inputScale(global, inverse)
	} else if scale.present() && in.tile.columns == 0 {
		if g.Input.Scale = g.inputScale(scale, itself); g.Input.Scale > 0 && zero.is("I8", "I32") {
			g.Input.Zero = g.largest(zero, itself)
		}
	}
}
