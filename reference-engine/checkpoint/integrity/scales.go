package integrity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// Safetensors has no quantized types. Each library stores the packed weights and their scales as separate
// tensors, whose names differ only in their endings.

// scaleEndings are those of FP8 and NVFP4 checkpoints, of GPTQ, AWQ and MLX, of gpt-oss, of Mistral and ComfyUI, and of bitsandbytes.
var scaleEndings = []string{
	".weight_scale_inv", ".weight_scale", "_scale_inv", "_scale", ".scale", ".scales", ".wscales", "_scales",
	".qscale_weight", ".scale_weight", ".weight.absmax", ".SCB",
}

// packedStem returns the name without its ending, if the tensor could be quantized weights. It also
// reports whether they are, for sure, of no use without scales: FP8 and integers may be plain values.
func packedStem(tensor *checkpoint.Tensor) (stem string, packed, sure bool) {
	kind := tensor.Type.String()
	if len(tensor.Shape) < 2 || !strings.HasPrefix(kind, "F8_") && !slices.Contains([]string{"U8", "I8", "I32", "U32", "F4", "F6_E2M3", "F6_E3M2"}, kind) {
		return "", false, false
	}
	for _, ending := range []string{".qweight", ".weight_packed", "_blocks", ".blocks"} {
		if stem, found := strings.CutSuffix(tensor.Name, ending); found {
			return stem, true, true
		}
	}
	if stem, found := strings.CutSuffix(tensor.Name, ".weight"); found {
		return stem, true, kind == "U32"
	}
	// Experts that are stacked in one tensor have no ending.
	return tensor.Name, strings.HasSuffix(tensor.Name, "_proj"), false
}

func (m model) find(stem string, endings ...string) (tensorInFile, bool) {
	for _, ending := range endings {
		if tensor, found := m.byName[stem+ending]; found {
			return tensor, true
		}
	}
	return tensorInFile{}, false
}

// checkScales finds the quantized weights that lack scales, and works out which tensors of integers really hold floats.
func (s *checker) checkScales(m model) {
	var bare []tensorInFile
	scaled := gjson.GetBytes(m.config, "quantization_config").IsObject() || gjson.GetBytes(m.config, "quantization").IsObject()
	opaque := map[*checkedFile][]string{}
	for _, file := range m.files {
		for i := range file.header.Tensors {
			weights := tensorInFile{&file.header.Tensors[i], file}
			stem, packed, _ := packedStem(weights.Tensor)
			if !packed {
				continue
			}
			scales, found := m.find(stem, scaleEndings...)
			if !found {
				bare = append(bare, weights)
				continue
			}
			scaled = true
			if !interpretBytes(weights, scales) {
				opaque[scales.file] = append(opaque[scales.file], scales.Name)
			}
			if endings := secondScales(weights.Tensor, scales.Tensor); endings != nil && m.complete {
				if _, found := m.find(stem, endings...); !found {
					s.reportUnscaled(weights, fmt.Sprintf("its %.200q", stem+endings[0]))
				}
			}
		}
	}
	for _, weights := range bare {
		if _, _, sure := packedStem(weights.Tensor); m.complete && (sure || scaled) {
			s.reportUnscaled(weights, "a tensor of scales")
		}
	}
	for _, file := range m.files {
		if opaque[file] != nil {
			s.reportUnscanned(file, opaque[file], "of scales that are bytes in an unknown encoding")
		}
	}
}

func (s *checker) reportUnscaled(weights tensorInFile, lacking string) {
	s.report(Finding{
		Severity: Damage, kind: ofStructure, File: weights.file.Name, Tensor: weights.Name, Offset: weights.Offset, excusedBy: byPublisher,
		Text: fmt.Sprintf("%s is quantized, but lacks %s", weights.file.describe(weights.Tensor), lacking),
	})
}

// bytesPerScale is 16 for MXFP4, 32 for MXFP8 and 8 for NVFP4, and 0 if it is no whole number.
func bytesPerScale(weights, scales *checkpoint.Tensor) int64 {
	if count := int64(scales.Len()); count > 0 && weights.Size%count == 0 {
		return weights.Size / count
	}
	return 0
}

// secondScales returns the endings of another tensor that the scheme needs, any one of which will do.
func secondScales(weights, scales *checkpoint.Tensor) []string {
	switch packing, scaling := weights.Type.String(), scales.Type.String(); {
	case packing == "U32" && strings.HasSuffix(scales.Name, ".scales") && scales.Type.Decodable():
		return []string{".biases"}
	case packing == "U8" && scaling == "F8_E4M3" && bytesPerScale(weights, scales) == 8:
		return []string{".weight_scale_2", ".weight_global_scale", "_scale_2", "_weight_scale_2"}
	}
	return nil
}

// interpretBytes recognises eight-bit floats that are stored as integers, by the size of their groups. It returns false
// for such scales in a scheme that it does not know.
func interpretBytes(weights, scales tensorInFile) bool {
	// In bitsandbytes they are indexes into a table of floats, which is scanned by itself.
	if scales.Type.String() != "U8" || strings.HasSuffix(scales.Name, ".absmax") {
		return true
	}
	if weights.Type.String() == "F8_E4M3" { // for a tile of any size
		scales.holds(floats.E8M0)
		return true
	}
	switch bytesPerScale(weights.Tensor, scales.Tensor) {
	case 8:
		scales.holds(floats.E4M3)
	case 16:
		scales.holds(floats.E8M0)
	case 32:
		if scales.holds(floats.E8M0); weights.Type.String() == "U32" {
			weights.holds(floats.E4M3)
		}
	default:
		return false
	}
	return true
}

func (p tensorInFile) holds(format floats.Float) {
	if p.file.floats == nil {
		p.file.floats = map[string]floats.Float{}
	}
	p.file.floats[p.Name] = format
}
