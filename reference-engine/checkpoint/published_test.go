package checkpoint_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

var _ = Describe("A published repository", func() {
	Context("with the index of the model that it was converted from", func() {
		const listed = "model-00001-of-00005.safetensors"
		var converted files
		BeforeEach(func() {
			converted = shardedModel()
			converted[indexName] = indexOf(map[string]string{"a": listed, "b": "model-00002-of-00005.safetensors"})
		})

		It("gives its own shards", func() {
			hub := newMockHub(converted)
			Expect(resolve(repository)).To(Equal(hub.snapshot("")))
			Expect(tensorNames(open(hub.snapshot("")))).To(Equal([]string{"a", "b", "c"}))
		})

		It("must have all of those", func() {
			delete(converted, secondShard)
			Expect(openError(converted.folder())).To(ContainSubstring(`1 of 2 shards missing: "` + secondShard))
		})

		It("goes by the index once it has a shard that is listed", func() {
			converted[listed] = safetensorsWith("a")
			Expect(openError(converted.folder())).To(ContainSubstring(`missing: "model-00002-of-00005.safetensors"`))
		})
	})

	It("has draft heads beside a GGUF model of the same quantization", func() {
		hub := newMockHub(files{"tiny-Q8_0.gguf": ggufWith("a", 1), "dflash-tiny-Q8_0.gguf": nil, "eagle3-tiny-Q8_0.gguf": nil})
		Expect(resolve(repository + ":Q8_0")).To(Equal(hub.snapshot("tiny-Q8_0.gguf")))
	})

	DescribeTable("from ModelOpt has one method for all of a layer's experts", func(method string, want quant.InputLevel) {
		const stem = "mlp.experts.0.up_proj."
		source, header, size := open("testdata/packed/modelopt-nvfp4"), map[string]any{}, int64(0)
		var data []byte
		for _, tensor := range source.Tensors() {
			header[stem+tensor.Name[len("proj."):]] = map[string]any{
				"dtype": tensor.Type.String(), "shape": append([]int{}, tensor.Shape...), "data_offsets": []int64{size, size + tensor.Size},
			}
			data, size = append(data, stored(source, tensor.Name)...), size+tensor.Size
		}
		f := files{"model.safetensors": pack(string(toJSON(header)), data)}
		f["config.json"] = []byte(`{"quantization_config": {"quant_method": "modelopt", "quant_algo": "MIXED_PRECISION",
			"quantized_layers": {"mlp.experts": {"quant_algo": "` + method + `"}}}}`)
		tensor := found(must(open(f.folder()).Assembled()).Tensor(stem + "weight"))
		Expect(tensor.Err()).To(Succeed())
		Expect(tensor.Input().Level).To(Equal(want))
	}, Entry(nil, "NVFP4", quant.InputFloat4), Entry(nil, "W4A16_NVFP4", quant.Input{}.Level))

	It("may have Python's words for what is not finite", func() {
		Expect(checkpoint.QuoteNonFinite([]byte(`{"a": [-Infinity, NaN], "b \" NaN": "Infinity", "c": Infinity}`))).
			To(MatchJSON(`{"a": ["-Infinity", "NaN"], "b \" NaN": "Infinity", "c": "Infinity"}`))
	})
})
