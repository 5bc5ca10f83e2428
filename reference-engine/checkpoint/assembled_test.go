package checkpoint_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// packedFormats has the name of each fixture's quantization.
var packedFormats = map[string]string{
	"fp8-block": "FP8", "fp8-stacked": "FP8", "fp8-tensor": "FP8", "mxfp4": "MXFP4", "mlx": "MLX 4-bit", "awq": "AWQ 4-bit",
	"gptq-2": "GPTQ 2-bit", "gptq-3": "GPTQ 3-bit", "gptq-4-reordered": "GPTQ 4-bit", "gptq-8-v2": "GPTQ 8-bit",
	"modelopt-fp8": "FP8", "modelopt-nvfp4": "NVFP4", "compressed-nvfp4": "NVFP4", "compressed-mxfp4": "MXFP4", "compressed-mxfp8": "MXFP8",
	"compressed-fp8-static": "FP8", "compressed-fp8-dynamic": "FP8", "compressed-fp8-block": "FP8", "compressed-int8": "INT8",
	"compressed-int4": "INT4", "compressed-int4-zeros": "INT4", "compressed-int6": "INT6", "compressed-int8-packed": "INT8",
}

func packedFiles(format string) files {
	GinkgoHelper()
	f := files{}
	for _, name := range []string{"config.json", "model.safetensors"} {
		f[name] = must(os.ReadFile(filepath.Join("testdata/packed", format, name)))
	}
	return f
}

// replacing edits the first place in a file that has the text.
func (f files) replacing(name, text, by string) files {
	GinkgoHelper()
	Expect(string(f[name])).To(ContainSubstring(text))
	f[name] = bytes.Replace(f[name], []byte(text), []byte(by), 1)
	return f
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// readAssembled returns the first error in reading all the weights.
func readAssembled(source *checkpoint.Checkpoint) error {
	view, err := source.Assembled()
	if err != nil {
		return err
	}
	for _, tensor := range view.Tensors() {
		if err := tensor.Err(); err != nil {
			return err
		}
		if _, err := io.ReadAll(view.Reader(tensor)); err != nil {
			return err
		}
	}
	return nil
}

// expectNear allows so many times float32's precision at the largest value.
func expectNear(got, want []float32, steps float64) {
	GinkgoHelper()
	Expect(got).To(HaveLen(len(want)))
	largest := float64(max(slices.Max(want), -slices.Min(want)))
	for i := range want {
		if got[i] != want[i] {
			Expect(got[i]).To(BeNumerically("~", want[i], largest*steps*0x1p-23), "value %d", i)
		}
	}
}

var _ = Describe("A quantized folder", func() {
	It("is known by settings that have a byte order mark", func() {
		model := packedFiles("awq")
		view := must(open(model.replacing("config.json", "{", "\uFEFF{").folder()).Assembled())
		Expect(view.Tensors()).To(ContainElement(HaveField("IsAssembled()", true)))
	})

	for format, quantization := range packedFormats {
		folder := filepath.Join("testdata/packed", format)

		It("in "+format+" has the weights that its makers' code decodes", func() {
			source, expected := open(folder), open(filepath.Join(folder, "expected.safetensors"))
			view, parameters := must(source.Assembled()), 0
			for _, want := range expected.Tensors() {
				if !strings.HasSuffix(want.Name, ".weight") {
					continue
				}
				tensor := found(view.Tensor(want.Name))
				Expect(tensor.Err()).To(Succeed())
				Expect(tensor.Shape).To(Equal(want.Shape))
				Expect(tensor.Type.Quantized()).To(Equal(format != "gptq-4-reordered"))
				steps := 0.0
				if form := tensor.Type.Form(); form != nil && form.Nested || want.Name == "affine6.weight" {
					steps = 2 // The makers divide by the outer scale, or round a product of float32 scales.
				}
				expectNear(decoded(view, want.Name), decoded(expected, want.Name), steps)
				parameters += want.Len()
			}
			if bias, present := view.Tensor("proj.bias"); present {
				parameters += bias.Len()
			}
			Expect(source.Parameters()).To(BeEquivalentTo(parameters))
			Expect(source.Quantization()).To(Equal(quantization))
		})

		It("in "+format+" is named and passed by Inspect, which like the engine finds a NaN in any scale or FP8 code", func() {
			inspection := inspect(packedFiles(format).folder())
			Expect(inspection).To(And(find(), HaveField("Quantizations", ConsistOf(quantization))))
			spoiled := 0
			for _, tensor := range open(folder).Tensors() {
				holdsFloats := tensor.Type.Floats().Float != 0 || strings.Contains(tensor.Name, "scale") || tensor.Name == "mxfp8.weight"
				if !holdsFloats || strings.HasSuffix(tensor.Name, ".bias") {
					continue
				}
				f, size := packedFiles(format), int64(tensor.Type.BlockBytes())
				copy(f["model.safetensors"][tensor.End()-size:], bytes.Repeat([]byte{0xff}, int(size)))
				damaged := f.folder()
				Expect(inspect(damaged).Findings).To(ConsistOf(And(HaveField("Tensor", tensor.Name), HaveField("Text", ContainSubstring("NaN")))))
				Expect(readAssembled(open(damaged))).To(And(MatchError(checkpoint.ErrDamaged), MatchError(ContainSubstring("%q has a non-finite", tensor.Name))))
				spoiled++
			}
			Expect(spoiled).To(BeNumerically(">", 0))
		})
	}

	DescribeTable("has its inputs quantized as compressed-tensors does", func(format string) {
		folder := filepath.Join("testdata/packed", format)
		expected, tensor := open(filepath.Join(folder, "expected.safetensors")), found(must(open(folder).Assembled()).Tensor("proj.weight"))
		backend, values := must(cpu.New(cpu.Options{Threads: 1})), decoded(expected, "proj.inputs")
		DeferCleanup(backend.Close)
		width := tensor.Shape[1]
		in, out := must(backend.NewBuffer(len(values)/width, width)), must(backend.NewBuffer(len(values)/width, width))
		backend.Upload(in, values)
		backend.Quantize(out, in, tensor.Input())
		Expect(backend.Download(values, out)).To(Succeed())
		expectNear(values, decoded(expected, "proj.quantized_inputs"), 2)
	}, Entry(nil, "compressed-fp8-static"), Entry(nil, "compressed-fp8-dynamic"), Entry(nil, "compressed-fp8-block"),
		Entry(nil, "compressed-nvfp4"), Entry(nil, "compressed-mxfp8"))

	DescribeTable("says how servers quantize its inputs", func(format string, want quant.Input) {
		Expect(found(must(open(filepath.Join("testdata/packed", format)).Assembled()).Tensor("proj.weight")).Input()).To(Equal(want))
	},
		Entry(nil, "fp8-block", quant.Input{Level: quant.InputFloat8, GroupLen: 128}),
		Entry(nil, "fp8-stacked", quant.Input{Level: quant.InputFloat8, GroupLen: 32, PowerOfTwo: true}),
		Entry(nil, "fp8-tensor", quant.Input{Level: quant.InputFloat8}),
		Entry(nil, "compressed-int8", quant.Input{Level: quant.InputInt8}),
		Entry(nil, "modelopt-fp8", quant.Input{Level: quant.InputFloat8, Scale: 8.0 / 448}),
		Entry(nil, "modelopt-nvfp4", quant.Input{Level: quant.InputFloat4, GroupLen: 16, Scale: 8.0 / 6 / 448}),
		Entry(nil, "compressed-int4", quant.Input{}), Entry(nil, "compressed-mxfp4", quant.Input{}),
		Entry(nil, "mxfp4", quant.Input{}), Entry(nil, "awq", quant.Input{}))

	DescribeTable("has its inputs scaled as they come, if calibration has left", func(format, name string, scale float32) {
		f, stored := packedFiles(format), found(open(filepath.Join("testdata/packed", format)).Tensor(name))
		binary.LittleEndian.PutUint32(f["model.safetensors"][stored.Offset:], math.Float32bits(scale))
		Expect(found(must(open(f.folder()).Assembled()).Tensor("proj.weight")).Input()).To(And(HaveField("Scale", BeZero()), HaveField("Level", Not(BeZero()))))
	},
		Entry("the lowest float as their scale", "modelopt-fp8", "proj.input_scale", float32(-math.MaxFloat32)),
		Entry("nothing to divide by", "compressed-nvfp4", "proj.input_global_scale", float32(0)))

	It("decodes reordered groups row by row, and names the stored parts", func() {
		source := open("testdata/packed/gptq-4-reordered")
		tensor := found(must(source.Assembled()).Tensor("proj.weight"))
		whole, some := must(io.ReadAll(source.Reader(tensor))), make([]byte, 4*tensor.Shape[1]+8)
		Expect(source.Reader(tensor).ReadAt(some, tensor.Size/2+4)).To(Equal(len(some)))
		Expect(some).To(Equal(whole[tensor.Size/2+4:][:len(some)]))
		Expect(tensor.Parts()).To(ConsistOf(slices.DeleteFunc(source.Tensors(), func(t checkpoint.Tensor) bool { return t.Name == "proj.bias" })))
	})

	It("may have its method in a file of its own", func() {
		f := packedFiles("modelopt-nvfp4")
		f["config.json"], f["hf_quant_config.json"] = []byte("{}"), []byte(`{"quantization": {"quant_algo": "NVFP4", "kv_cache_quant_algo": "FP8"}}`)
		view := must(open(f.folder()).Assembled())
		Expect(tensorNames(view)).To(ConsistOf("proj.weight"))
		Expect(view.Float8Cache()).To(BeTrue())
	})

	It("takes the group of compressed-tensors that names a module, before one for its class", func() {
		const general = `"config_groups": {"first": {"targets": ["Linear"], "weights": {"num_bits": 8, "type": "int"}}, `
		f := packedFiles("compressed-int4").replacing("config.json", `["Linear"]`, `["re:(?!mtp).*oj$"]`).replacing("config.json", `"config_groups": {`, general)
		source := open(f.folder())
		Expect(found(must(source.Assembled()).Tensor("proj.weight")).Shape).To(Equal([]int{4, 256}))
		Expect(source.Quantization()).To(Equal("INT4+INT8"))
	})

	DescribeTable("is refused by name", func(format, file, text, by, message string) {
		Expect(readAssembled(open(packedFiles(format).replacing(file, text, by).folder()))).To(MatchError(ContainSubstring(message)))
	},
		Entry("without its scales", "fp8-block", "model.safetensors", "scale_inv", "scale_inX", `"proj.weight" lacks "proj.weight_scale_inv"`),
		Entry("without its zero points", "awq", "model.safetensors", "qzeros", "qzeroX", `lacks "proj.qzeros"`),
		Entry("without the groups that GPTQ reordered", "gptq-4-reordered", "model.safetensors", "g_idx", "g_idX", `lacks "proj.g_idx"`),
		Entry("or compressed-tensors", "compressed-int4", "config.json", `"num_bits"`, `"actorder": "group", "num_bits"`, `lacks "proj.weight_g_idx"`),
		Entry("with other tiles", "fp8-block", "config.json", "[4, 128]", "[2, 128]", `shape [6 160], which "proj.weight_scale_inv" of shape [2 2] does not fit`),
		Entry("with tiles that no block fits", "fp8-block", "config.json", "[4, 128]", "[4, 100]", "must be multiples of 16"),
		Entry("with Marlin's layout", "gptq-3", "config.json", `"checkpoint_format": "gptq"`, `"checkpoint_format": "marlin"`, `checkpoint_format "marlin" is not supported`),
		Entry("with AWQ's other layout", "awq", "config.json", "gemm", "gemv", `version "gemv" is not supported`),
		Entry("with rotations", "compressed-int4", "config.json", `"format"`, `"transform_config": {"config_groups": {}}, "format"`, "transform_config"),
		Entry("with another of ModelOpt's methods", "modelopt-fp8", "config.json", "FP8", "W4A8_AWQ", `quant_algo "W4A8_AWQ" is not supported`))

	It("is read or refused, whatever its shapes and settings are", func() {
		formats, folder := slices.Sorted(maps.Keys(packedFormats)), GinkgoT().TempDir()
		number := regexp.MustCompile(`\b\d+\b`)
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			f := packedFiles(rapid.SampledFrom(formats).Draw(t, "format"))
			f["config.json"] = number.ReplaceAllFunc(f["config.json"], func(old []byte) []byte {
				return []byte(rapid.SampledFrom([]string{string(old), string(old), string(old), "0", "-1", "1", "3", "16", "48", "4096"}).Draw(t, "setting"))
			})
			content := f["model.safetensors"]
			end := 8 + binary.LittleEndian.Uint64(content)
			var header map[string]map[string]any
			Expect(json.Unmarshal(content[8:end], &header)).To(Succeed())
			for _, name := range slices.Sorted(maps.Keys(header)) {
				if shape, _ := header[name]["shape"].([]any); len(shape) > 1 {
					first, second, rest := shape[0].(float64), shape[1].(float64), shape[2:]
					leading := rapid.SampledFrom([][]any{shape[:2], shape[:2], shape[:2], {second, first}, {first * second}, {1, first, second}, {first * second, 1}})
					header[name]["shape"] = slices.Concat(leading.Draw(t, name), rest)
				}
			}
			f["model.safetensors"] = pack(string(toJSON(header)), content[end:])
			source := must(checkpoint.Open(f.writeTo(folder)))
			defer func() { _ = source.Close() }()
			if err := readAssembled(source); err != nil {
				Expect(err).To(MatchError(Or(ContainSubstring("quantized tensor"), ContainSubstring("is not supported"), ContainSubstring("not a pattern"))))
			}
		})
	})
})
