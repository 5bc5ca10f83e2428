package model_test

import (
	"context"
	"io"
	"math"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
)

var controls = map[string]model.Rounding{"int8": model.Int8, "bf16": model.BF16}

// expected holds what transformers computed: the logprobs "exact", and those of any controls, as [position][id].
// "positions" and "ids" say which were kept; without "ids", all were.
type expected map[string][][]float32

func readExpected(path string) expected {
	GinkgoHelper()
	file, err := checkpoint.Open(path)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(file.Close)
	e := expected{}
	for _, tensor := range file.Tensors() {
		encoded, err := io.ReadAll(file.Reader(tensor))
		Expect(err).NotTo(HaveOccurred())
		values := make([]float32, tensor.Len())
		Expect(tensor.Type.Dequantize(values, encoded)).To(Succeed())
		e[tensor.Name] = slices.Collect(slices.Chunk(values, tensor.Shape[len(tensor.Shape)-1]))
	}
	return e
}

func (e expected) tokens() []int32 {
	var tokens []int32
	for _, token := range e["tokens"][0] {
		tokens = append(tokens, int32(token))
	}
	return tokens
}

// compute returns the model's logprobs for the kept positions and ids.
func (e expected) compute(m *model.Model, rounding model.Rounding) [][]float32 {
	GinkgoHelper()
	var rows [][]float32
	seq := m.NewSequence(model.Mode{Rounding: rounding})
	defer seq.Release()
	Expect(forward(context.Background(), m, seq, e.tokens(), 0, func(position int, logits []float32) {
		if !slices.Contains(e["positions"][0], float32(position)) {
			return
		}
		model.LogSoftmax(logits, logits)
		if e["ids"] == nil {
			rows = append(rows, slices.Clone(logits))
			return
		}
		var row []float32
		for _, id := range e["ids"][len(rows)] {
			row = append(row, logits[int(id)])
		}
		rows = append(rows, row)
	})).To(Succeed())
	return rows
}

// distances returns the largest difference at each position.
func distances(a, b [][]float32) []float64 {
	GinkgoHelper()
	Expect(a).To(HaveLen(len(b)))
	largest := make([]float64, len(a))
	for position := range a {
		for id := range a[position] {
			largest[position] = max(largest[position], math.Abs(float64(a[position][id]-b[position][id])))
		}
	}
	return largest
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func expectClose(got, want [][]float32, tolerance float64) {
	GinkgoHelper()
	largest := slices.Max(distances(got, want))
	AddReportEntry("largest logprob error", largest, ReportEntryVisibilityFailureOrVerbose)
	Expect(largest).To(BeNumerically("<", tolerance))
}

var _ = Describe("A tiny random model has the logprobs that transformers computes", func() {
	for _, weights := range tinymodels.All() {
		It("for "+weights, func() {
			e := readExpected(tinymodels.Expected(weights))
			expectClose(e.compute(load(tiny(weights), model.Options{}), model.Exact), e["exact"], 1e-4)
		})
	}
})

var _ = DescribeTableSubtree("A tiny dense model", func(name, weights string) {
	var (
		m *model.Model
		e expected
	)
	BeforeEach(func() {
		m, e = load(tiny(name+"/"+weights), model.Options{}), readExpected(tiny(name+"/expected.safetensors"))
	})

	for control, rounding := range controls {
		It("rounds as the PyTorch emulation of the "+control+" control does", func() {
			logprobs := func(rounding model.Rounding) [][]float32 {
				rows := logitsOf(m, rounding, e.tokens()[:len(e[control])])
				for _, row := range rows {
					model.LogSoftmax(row, row)
				}
				return rows
			}
			// The median, because a value on the edge may round the other way, and then the two part company.
			Expect(median(distances(logprobs(rounding), e[control]))).To(BeNumerically("<", 1e-5))
			Expect(median(distances(logprobs(model.Exact), e[control]))).To(BeNumerically(">", 1e-2))
		})
	}
},
	func(name, weights string) string { return name + " from " + weights },
	Entry(nil, "llama", "safetensors"), Entry(nil, "llama", "model.gguf"),
	Entry(nil, "llama-linear", "safetensors"), Entry(nil, "llama-linear", "model.gguf"),
	Entry(nil, "llama3", "safetensors"), Entry(nil, "llama3", "model.gguf"),
	Entry(nil, "qwen2", "safetensors"), Entry(nil, "qwen2", "model.gguf"),
	Entry(nil, "qwen3", "safetensors"), Entry(nil, "qwen3", "model.gguf"),
	Entry(nil, "llama-quantized", "model.gguf"), Entry(nil, "qwen3-quantized", "model.gguf"),
	Entry(nil, "granite", "safetensors"), Entry(nil, "granite", "model.gguf"),
	Entry(nil, "granite4", "safetensors"), Entry(nil, "granite4", "model.gguf"),
	Entry(nil, "granite4-nope", "safetensors"), Entry(nil, "granite4-nope", "model.gguf"),
	Entry(nil, "smollm3", "safetensors"), Entry(nil, "smollm3", "model.gguf"),
	Entry(nil, "mistral", "safetensors"), Entry(nil, "ministral", "safetensors"), Entry(nil, "mistral3", "safetensors"),
	Entry(nil, "ministral3", "safetensors"), Entry(nil, "ministral3", "model.gguf"),
)

var _ = DescribeTable("The canary has the logprobs that transformers computes, over 3,000 tokens",
	func(name string) {
		e := readExpected(filepath.Join("testdata", "canary", name+".safetensors"))
		expectClose(e.compute(load(filepath.Join("..", "..", "canary", name), model.Options{}), model.Exact), e["exact"], 1e-3)
	},
	Entry(nil, "model"), Entry(nil, "draft"), Entry(nil, "hybrid"),
)

var _ = DescribeTable("A published model has the logprobs that transformers computes, and its controls the same noise",
	func(weights, name string) {
		m := load(testassets.Need("models/"+weights), model.Options{})
		e := readExpected(filepath.Join("testdata", name+".safetensors"))
		exact := e.compute(m, model.Exact)
		expectClose(exact, e["exact"], 1e-3)
		for control, rounding := range controls {
			if e[control] != nil {
				// In a deep model some value soon rounds the other way, so only the size of the noise can agree.
				ratio := median(distances(e.compute(m, rounding), exact)) / median(distances(e[control], e["exact"]))
				AddReportEntry(control+" noise against PyTorch's", ratio, ReportEntryVisibilityFailureOrVerbose)
				Expect(ratio).To(BeNumerically("~", 1, 0.2))
			}
		}
	},
	Entry("SmolLM2-135M", "SmolLM2-135M-Instruct", "smollm2/135M"),
	Entry("SmolLM2-135M at Q8_0", "SmolLM2-135M-Instruct-Q8_0.gguf", "smollm2/135M-Q8_0"),
	Entry("SmolLM2-135M at Q4_K_M", Label("nightly"), "SmolLM2-135M-Instruct-Q4_K_M.gguf", "smollm2/135M-Q4_K_M"),
	Entry("SmolLM2-135M from GGUF, over 4,096 tokens", Label("nightly"), "SmolLM2-135M-Instruct-BF16.gguf", "smollm2/135M-long"),
	Entry("SmolLM2-360M", Label("nightly"), "SmolLM2-360M-Instruct", "smollm2/360M"),
	Entry("granite-4.0-350m", Label("nightly"), "granite-4.0-350m", "granite/4.0-350m"),
	Entry("granite-4.0-350m from GGUF", Label("nightly"), "granite-4.0-350m-BF16.gguf", "granite/4.0-350m"),
	Entry("granite-4.0-350m at Q8_0", Label("nightly"), "granite-4.0-350m-Q8_0.gguf", "granite/4.0-350m-Q8_0"),
	Entry("Granite 3.1 with experts", Label("nightly"), "granite-3.1-1b-a400m-instruct", "granite/3.1-1b-a400m"),
	Entry("Granite 3.1 with experts, from GGUF", Label("nightly"), "granite-3.1-1b-a400m-instruct-BF16.gguf", "granite/3.1-1b-a400m"),
	Entry("SmolLM3-3B", Label("nightly"), "SmolLM3-3B", "smollm3/3B"),
)
