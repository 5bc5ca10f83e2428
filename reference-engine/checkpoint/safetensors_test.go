package checkpoint_test

import (
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

func oneTensor(dtype, shape, offsets string, dataBytes int) []byte {
	return safetensorsFile(`{"a":{"dtype":"`+dtype+`","shape":[`+shape+`],"data_offsets":[`+offsets+`]}}`, dataBytes)
}

var _ = Describe("a safetensors file", func() {
	It("opens as the safetensors package wrote it", func() {
		fixture := open("testdata/formats.safetensors")
		Expect(fixture.Format()).To(Equal(checkpoint.Safetensors))
		Expect(fixture.Metadata()).To(BeEmpty())
		Expect(fixture.Quantization()).To(Equal("F32"))
		Expect(tensorNames(fixture)).To(ConsistOf("matrix", "half", "scalar", "empty", "mask"))
		Expect(found(fixture.Tensor("matrix")).Shape).To(Equal([]int{2, 3}))
		Expect(decoded(fixture, "matrix")).To(Equal([]float32{0, 1, 2, 3, 4, 5}))
		Expect(decoded(fixture, "half")).To(Equal([]float32{0.5, -2}))
		Expect(decoded(fixture, "empty")).To(BeEmpty())
		Expect(stored(fixture, "scalar")).To(Equal(pack(int64(7))))
		Expect(found(fixture.Tensor("mask")).Type.String()).To(Equal("BOOL"))
	})

	DescribeTable("opens with types that cannot be decoded", func(dtype, offsets string, size int) {
		kind := found(open(saved(oneTensor(dtype, "2,2", offsets, size))).Tensor("a")).Type
		Expect(kind.String()).To(Equal(dtype))
		Expect(kind.Decodable()).To(BeFalse())
	}, Entry(nil, "F8_E5M2", "0,4", 4), Entry(nil, "U32", "0,16", 16), Entry(nil, "F4", "0,2", 2), Entry(nil, "F6_E2M3", "0,3", 3))

	const entry = `{"dtype":"U8","shape":[4],"data_offsets":[0,4]}`
	DescribeTable("opens with the metadata", func(metadata string) {
		Expect(tensorNames(open(saved(safetensorsFile(`{"__metadata__":`+metadata+`,"a":`+entry+`}  `, 4))))).To(Equal([]string{"a"}))
	}, Entry(nil, `{"format":"pt"}`), Entry(nil, `{}`), Entry(nil, `null`))

	DescribeTable("is refused, with its path and the cause", func(content []byte, cause string) {
		path := saved(content)
		Expect(openError(path)).To(And(HavePrefix(`"`+path+`": `), ContainSubstring(cause)))
	},
		Entry("a huge header", pack(uint64(1<<63), []byte("{}")), "is over the limit of 100000000 bytes"),
		Entry("cut in the header", safetensorsWith("a")[:20], "truncated: its header needs 62 bytes but it has 20"),
		Entry("cut in the data", oneTensor("F32", "2", "0,8", 7), `leaves tensor "a" out of range`),
		Entry("too long", oneTensor("F32", "2", "0,8", 11), "3 of its 73 bytes belong to no tensor"),
		Entry("a gap", oneTensor("F32", "1", "4,8", 8), "4 of its 70 bytes belong to no tensor"),
		Entry("unfinished JSON", safetensorsFile(`{"a":`, 0), "the JSON ends early"),
		Entry("two JSON values", safetensorsFile(`{} {}`, 0), "unexpected data after the JSON object"),
		Entry("deep JSON", safetensorsFile(`{"a":`+strings.Repeat("[", 20_000), 0), "exceeded max depth"),
		Entry("a repeated name", safetensorsFile(`{"a":`+entry+`,"\u0061":`+entry+`}`, 4), `"a" appears twice`),
		Entry("overlapping tensors", safetensorsFile(`{"a":`+entry+`,"b":`+entry+`}`, 8), `"a" and "b" overlap`),
		Entry("a missing field", safetensorsFile(`{"a":{"dtype":"U8"}}`, 0), `tensor "a": expected a dtype, a shape`),
		Entry("a field in another case", safetensorsFile(`{"a":`+strings.Replace(entry, "shape", "sHape", 1)+`}`, 4), "expected a dtype, a shape"),
		Entry("a name that is not UTF-8", safetensorsFile("{\"\xe1\":"+entry+`}`, 4), "it is not UTF-8"),
		Entry("a number in the metadata", safetensorsFile(`{"__metadata__":{"step":1}}`, 0), "must map names to strings"),
		Entry("null in the metadata", safetensorsFile(`{"__metadata__":{"step":null}}`, 0), "must map names to strings"),
		Entry("a negative length", oneTensor("F32", "-1", "0,4", 4), "none negative"),
		Entry("a GGUF type", oneTensor("Q8_0", "32", "0,34", 34), `unknown dtype "Q8_0"`),
		Entry("a shape of another size", oneTensor("F32", "3", "0,8", 8), "takes 12 bytes, but its data_offsets span 8"),
		Entry("half a byte", oneTensor("F4", "3", "0,2", 2), "not a whole number of F4 blocks"),
		Entry("reversed offsets", oneTensor("F32", "1", "4,0", 4), "end before they begin"),
		Entry("a shape that overflows", oneTensor("U8", "4294967296,4294967296", "0,0", 0), "is over the limit"),
		Entry("too many dimensions", oneTensor("U8", "1,1,1,1,1,1,1,1,1", "0,1", 1), "dimension count 9"),
		Entry("a huge entry", oneTensor("U8", strings.Repeat("1,", 3000)+"1", "0,1", 1), "over the limit of 4096 bytes"),
	)

	Context("in shards", func() {
		var model files
		BeforeEach(func() { model = shardedModel() })

		DescribeTable("opens whole", func(entry string) {
			opened := open(filepath.Join(model.folder(), entry))
			Expect(opened.Files()).To(HaveExactElements(HaveSuffix(firstShard), HaveSuffix(secondShard)))
			Expect(tensorNames(opened)).To(Equal([]string{"a", "b", "c"}))
			Expect(decoded(opened, "b")).To(Equal([]float32{2}))
			Expect(decoded(opened, "c")).To(Equal([]float32{1}))
		}, Entry("from its folder", ""), Entry("from its index", indexName), Entry("from a shard", secondShard))

		It("opens without an index if the names are complete", func() {
			delete(model, indexName)
			Expect(tensorNames(open(model.folder()))).To(Equal([]string{"a", "b", "c"}))
		})

		It("keeps shards that the index does not name apart", func() {
			const stray = "model-00001-of-00001.safetensors"
			model[stray] = safetensorsWith("old")
			folder := model.folder()
			Expect(tensorNames(open(folder))).To(Equal([]string{"a", "b", "c"}))
			Expect(tensorNames(open(filepath.Join(folder, stray)))).To(Equal([]string{"old"}))
		})

		It("names a missing shard", func() {
			delete(model, secondShard)
			Expect(openError(model.folder())).To(HaveSuffix(`1 of 2 shards missing: "` + secondShard + `"`))
		})

		DescribeTable("is refused", func(name string, content []byte, cause string) {
			model[name] = content
			Expect(openError(model.folder())).To(And(ContainSubstring(name), ContainSubstring(cause)))
		},
			Entry("a tensor lost", secondShard, safetensorsWith("d"), `tensor "c" is not in "`+secondShard+`"`),
			Entry("a tensor in two shards", secondShard, safetensorsWith("c", "a"), `"a" appears twice, here and in "`+firstShard),
			Entry("an index that leaves the folder", indexName, indexOf(map[string]string{"a": "../x"}), "not a file in the same folder"),
			Entry("an empty index", indexName, []byte(`{}`), "weight_map is missing or empty"),
			Entry("an index that is a list", indexName, []byte(`[]`), "expected a JSON object"),
		)
	})
})
