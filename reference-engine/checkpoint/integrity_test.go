package checkpoint_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/integrity"
)

// entry is a tensor for safetensorsOf.
type entry struct {
	name, dtype string
	shape       []int
	data        []byte
}

// filled returns a tensor whose every byte is 0x31, which is finite and not zero in every type.
func filled(name, dtype string, valueBytes int, shape ...int) entry {
	for _, length := range shape {
		valueBytes *= length
	}
	return entry{name, dtype, shape, bytes.Repeat([]byte{0x31}, valueBytes)}
}

func (e entry) with(offset int, patch ...byte) entry {
	e.data = slices.Clone(e.data)
	copy(e.data[offset:], patch)
	return e
}

// dataStart is where safetensorsOf puts the first tensor.
const dataStart = 1000

func safetensorsOf(entries ...entry) []byte {
	header, data := map[string]any{}, []byte{}
	for _, e := range entries {
		header[e.name] = map[string]any{"dtype": e.dtype, "shape": e.shape, "data_offsets": []int{len(data), len(data) + len(e.data)}}
		data = append(data, e.data...)
	}
	return pack(fmt.Sprintf("%-*s", dataStart-8, toJSON(header)), data)
}

func modelOf(entries ...entry) files { return files{weightsName: safetensorsOf(entries...)} }

func (f files) with(name string, content []byte) files {
	f[name] = content
	return f
}

func (f files) without(name string) files {
	delete(f, name)
	return f
}

func inspectWith(path string, options integrity.InspectOptions) *integrity.Inspection {
	GinkgoHelper()
	inspection, err := integrity.Inspect(context.Background(), path, options)
	Expect(err).NotTo(HaveOccurred())
	return inspection
}

func inspect(path string) *integrity.Inspection {
	GinkgoHelper()
	return inspectWith(path, integrity.InspectOptions{})
}

// find matches an inspection whose findings hold these texts, one each and in order.
func find(texts ...string) OmegaMatcher {
	var each []any
	for _, text := range texts {
		each = append(each, ContainSubstring(text))
	}
	return WithTransform(func(inspection *integrity.Inspection) []string {
		lines := []string{}
		for _, finding := range inspection.Findings {
			lines = append(lines, fmt.Sprint(finding.Severity, " ", finding))
		}
		return lines
	}, HaveExactElements(each...))
}

func names(inspection *integrity.Inspection) (all []string) {
	for _, file := range inspection.Files {
		all = append(all, file.Name)
	}
	return all
}

const firstPart, secondPart = "m-00001-of-00002.gguf", "m-00002-of-00002.gguf"

var _ = Describe("Inspect", func() {
	two := safetensorsOf(filled("model.layers.3.a", "F32", 4, 10), filled("model.layers.4.b", "F32", 4, 10), filled("c", "F32", 4, 10))

	DescribeTable("checks the structure", func(content files, texts ...string) {
		Expect(inspect(content.folder())).To(find(texts...))
	},
		Entry("sound shards", shardedModel().with("config.json", []byte("{\"limit\": Infinity}\r\n")).with("notes.html", []byte("<html>"))),
		Entry("sound GGUF parts", files{firstPart: ggufPart(1), secondPart: ggufPart(2)}),
		Entry("another model beside the shards", shardedModel().with("consolidated.safetensors", safetensorsWith("a"))),
		Entry("shards that count from zero", files{
			indexName: indexOf(map[string]string{"a": "model-00000-of-00001.safetensors"}), "model-00000-of-00001.safetensors": safetensorsWith("a"),
		}),
		Entry("a cut tail", files{weightsName: two[:dataStart+50]}, `damage model.safetensors: the file is truncated or corrupt: it has 1050 bytes `+
			`of the 1120 that its header describes, which leaves tensor "model.layers.4.b" out of range, and 1 after it (layer 4)`),
		Entry("settings in UTF-16", shardedModel().with("config.json", []byte("\xff\xfe{\x00}\x00")), "damage config.json: the file is not UTF-8"),
		Entry("a cut header", files{weightsName: two[:500]}, "damage model.safetensors: the file is truncated: its header needs 1000 bytes"),
		Entry("a safetensors file that is too long", files{weightsName: append(slices.Clone(two), 1)}, "1 of its 1121 bytes belong to no tensor"),
		Entry("a GGUF file that is too long", files{"m.gguf": append(ggufWith("a", 1), make([]byte, 32)...)}, "damage m.gguf: the file is too long: 32 bytes"),
		Entry("a GGUF file's last padding", files{"m.gguf": append(ggufWith("a", 1), make([]byte, 28)...)}),
		Entry("every bad entry of a header", files{weightsName: safetensorsFile(`{"a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]},`+
			`"b":{"dtype":"F32","shape":[2],"data_offsets":[4,12]},"c":{"dtype":"F32","shape":[9],"data_offsets":[12,16]}}`, 16)},
			"takes 36 bytes, but its data_offsets span 4", `tensors "a" and "b" overlap`),
		Entry("a missing shard", shardedModel().without(firstShard), "damage "+firstShard+`: missing, though "`+indexName+`" puts 2 tensors in it`),
		Entry("an index alone", shardedModel().without(firstShard).without(secondShard), firstShard, secondShard),
		Entry("an extra shard", shardedModel().with("model-00003-of-00005.safetensors", safetensorsWith("d")), "damage model-00003-of-00005.safetensors: a shard that is extra"),
		Entry("a shard that lacks a tensor", shardedModel().with(firstShard, safetensorsWith("a")), `lacks 1 tensor that "`+indexName+`" puts in it, starting with "b"`),
		Entry("a tensor in two shards", shardedModel().with(secondShard, safetensorsWith("c", "a")), `tensor "a" (F32) appears twice`),
		Entry("a broken index", shardedModel().with(indexName, []byte(`{"weight_map":{`)), "damage "+indexName+": invalid safetensors index"),
		Entry("no index", shardedModel().without(indexName), "note "+indexName+": absent"),
		Entry("a missing shard whose number has no zeros", files{"m-1-of-2.safetensors": safetensorsWith("a")},
			"damage m-2-of-2.safetensors: missing, though it is shard 2 of 2", "note m.safetensors.index.json: absent"),
		Entry("shards from zero with no index", files{"m-00000-of-00002.safetensors": safetensorsWith("a")},
			"damage m-00001-of-00002.safetensors: missing", "unchecked m-00002-of-00002.safetensors: absent", "note"),
		Entry("an index left beside a single file", shardedModel().without(firstShard).without(secondShard).with(weightsName, safetensorsWith("a")),
			"note "+indexName+": none of its shards is here"),
		Entry("the zero points of symmetric quantization", modelOf(entry{"a.weight_zero_point", "I8", []int{1024, 128}, make([]byte, 128<<10)})),
		Entry("a GGUF file whose count of tensors is lost", files{"m.gguf": ggufFile{data: make([]byte, 64)}.bytes()}, "damage m.gguf: the file is too long: 64 bytes"),
		Entry("a GGUF tensor whose shape has shrunk", files{"m.gguf": ggufFile{
			tensors: []ggufTensor{{name: "a", dimensions: []uint64{8}}, {name: "b", dimensions: []uint64{1}, offset: 64}}, data: make([]byte, 68),
		}.bytes()}, `damage m.gguf: 32 bytes from byte 128 belong to no tensor, before tensor "b"`),
		Entry("damaged tokenizers", shardedModel().with("tokenizer.json", slices.Concat([]byte("{"), make([]byte, 1<<16), []byte("}"))).with("spiece.model", []byte(lfsPointer)),
			"damage spiece.model: a Git LFS pointer", "damage tokenizer.json: has 65536 zero bytes in a row, from byte 1,"),
		Entry("a missing GGUF part", files{firstPart: ggufPart(1)}, "damage "+secondPart+": missing, though it is shard 2 of 2"),
		Entry("swapped GGUF parts", files{firstPart: ggufPart(2), secondPart: ggufPart(1)}, "named as part 1 of 2, but its header says part 2"),
		Entry("too many shards", files{"m-00001-of-99999.gguf": ggufWith("a", 1)}, "shard count 99999 is over the limit of 4096"),
		Entry("what failed downloads leave", files{
			"a.gguf": []byte(lfsPointer), "b.safetensors": []byte("<!DOCTYPE html>"), "c.gguf": nil, "d.gguf": make([]byte, 99),
			"pytorch_model.bin": []byte(lfsPointer), "sub/tokenizer.json": []byte(lfsPointer), "tokenizer_config.json": []byte(`{"a":`),
		}, "damage a.gguf: a Git LFS pointer", "damage b.safetensors: an HTML page", "damage c.gguf: the file is empty", "damage d.gguf: the file begins with zeros",
			"damage pytorch_model.bin: a Git LFS pointer", "damage sub/tokenizer.json: a Git LFS pointer", "damage tokenizer_config.json: the file is truncated"),
	)

	DescribeTable("lists what it cannot scan, and scans the rest", func(content files, texts ...string) {
		Expect(inspect(content.folder())).To(find(texts...))
	},
		Entry("a dtype", modelOf(filled("a", "F3_NEW", 3, 5), filled("b", "F3_NEW", 3, 5), filled("c", "F16", 2, 4).with(2, 0, 0x7e)),
			`tensor "c" (F16) has 1 NaN value, at byte 1032 (element 1)`, `unchecked model.safetensors: unscanned: 2 tensors of the unknown dtype "F3_NEW", starting with "a"`),
		Entry("a GGUF type", files{"m.gguf": ggufFile{
			tensors: []ggufTensor{{name: "a", dimensions: []uint64{256}, typeID: 144}, {name: "b", dimensions: []uint64{1}, offset: 64}},
			data:    pack(make([]byte, 64), uint32(0x7f800000)),
		}.bytes()}, `tensor "b" (F32) has 1 infinite value`, "unchecked m.gguf: unscanned: 1 tensor of the unknown GGUF type 144"),
		Entry("big-endian GGUF", files{"m.gguf": ggufFile{version: 3 << 24}.bytes()}, "unchecked m.gguf: unscanned: big-endian"),
		Entry("a pickle", files{"pytorch_model.bin": []byte("PK\x03\x04 archive"), "training_args.bin": []byte("PK")}, "unchecked pytorch_model.bin: unscanned"),
	)

	It("reports a broken link, and survives a loop of links", func() {
		folder := shardedModel().without(secondShard).folder()
		Expect(os.Symlink("../blobs/gone", filepath.Join(folder, secondShard))).To(Succeed())
		Expect(os.Symlink(".", filepath.Join(folder, "again"))).To(Succeed())
		Expect(inspect(folder)).To(find("damage " + secondShard + `: a broken link to "../blobs/gone"`))
		Expect(inspect(filepath.Join(folder, secondShard))).To(find("a broken link"))
	})

	It("takes a folder whole, a file for its set, and with ModelOnly what a server would load", func() {
		folder := shardedModel().with("config.json", []byte("{}")).with("README.md", nil).with("q/m.gguf", ggufWith("a", 1)).with(".git/x.gguf", nil).folder()
		Expect(names(inspect(folder))).To(Equal([]string{"README.md", "config.json", firstShard, secondShard, indexName, "q/m.gguf"}))
		Expect(names(inspect(filepath.Join(folder, secondShard)))).To(Equal([]string{firstShard, secondShard, indexName}))
		Expect(names(inspectWith(folder, integrity.InspectOptions{ModelOnly: true}))).To(Equal([]string{"config.json", firstShard, secondShard, indexName}))
	})

	DescribeTable("takes a shard for its set, however it is named", func(first, second string) {
		folder := files{first: safetensorsWith("a"), indexName: indexOf(map[string]string{"a": first, "b": second})}.folder()
		Expect(inspect(filepath.Join(folder, first))).To(find("damage " + second + ": missing"))
	},
		Entry(nil, "model-1-of-2.safetensors", "model-2-of-2.safetensors"),
		Entry(nil, "model-00000-of-00001.safetensors", "model-00001-of-00001.safetensors"),
		Entry(nil, "model.safetensors-00001-of-00002.safetensors", "model.safetensors-00002-of-00002.safetensors"),
		Entry(nil, "layers-0.safetensors", "outside.safetensors"),
	)

	It("does not pass a folder that it cannot list", func() {
		if os.Geteuid() <= 0 {
			Skip("permissions do not bind this user")
		}
		folder := shardedModel().with("locked/m.gguf", nil).folder()
		Expect(os.Chmod(filepath.Join(folder, "locked"), 0)).To(Succeed())
		DeferCleanup(os.Chmod, filepath.Join(folder, "locked"), os.FileMode(0o700))
		Expect(inspect(folder)).To(find("unchecked locked: a folder whose files could not be checked"))
	})

	It("reports the broken index of a shard", func() {
		Expect(inspect(filepath.Join(shardedModel().with(indexName, []byte(lfsPointer)).folder(), firstShard))).To(find("damage " + indexName + ": a Git LFS pointer"))
	})

	DescribeTable("refuses what is no checkpoint", func(ctx context.Context, name, cause string) {
		folder := files{"empty/README.md": nil, "config.json": []byte("{}")}.folder()
		Expect(integrity.Inspect(ctx, filepath.Join(folder, name), integrity.InspectOptions{})).Error().To(beBadInput(cause))
	},
		Entry(nil, "empty", "no safetensors or GGUF weights found"),
		Entry(nil, "config.json", "neither a safetensors nor a GGUF file"),
		Entry(nil, "absent.gguf", "no such file"),
	)

	Context("on a file large enough to be resumed", func() {
		const size = 20 << 20
		var path string
		interrupt := func(ctx context.Context) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			_, err := integrity.Inspect(ctx, path, integrity.InspectOptions{Progress: func(done, _ int64) {
				if done > size/2 {
					cancel()
				}
			}})
			Expect(err).To(MatchError(context.Canceled))
		}
		BeforeEach(func() {
			GinkgoT().Setenv("XDG_CACHE_HOME", GinkgoT().TempDir())
			GinkgoT().Setenv("HOME", GinkgoT().TempDir())
			path = saved(safetensorsOf(filled("a", "BF16", 2, size/2).with(10, 0xc0, 0x7f).with(size-2, 0xc0, 0x7f)))
		})

		It("resumes once, with what was found before, and unless told to restart", func(ctx context.Context) {
			interrupt(ctx)
			var steps []int64
			resumed := inspectWith(path, integrity.InspectOptions{Progress: func(done, _ int64) { steps = append(steps, done) }})
			Expect(resumed).To(And(HaveField("Resumed", BeNumerically(">", size/2)), find("has 2 NaN values, the first at byte 1010 (element 5)")))
			Expect(steps).To(And(HaveEach(BeNumerically(">", size/2)), ContainElement(int64(dataStart+size))))
			Expect(inspect(path)).To(And(HaveField("Resumed", BeZero()), HaveField("Files", resumed.Files)))

			interrupt(ctx)
			Expect(inspectWith(path, integrity.InspectOptions{Restart: true}).Resumed).To(BeZero())
		})

		It("drops the old progress even if a restart is interrupted", func(ctx context.Context) {
			interrupt(ctx)
			ctx, cancel := context.WithCancel(ctx)
			cancel()
			Expect(integrity.Inspect(ctx, path, integrity.InspectOptions{Restart: true})).Error().To(MatchError(context.Canceled))
			Expect(inspect(path).Resumed).To(BeZero())
		})

		It("does not vouch for a file that grows meanwhile", func() {
			Expect(inspectWith(path, integrity.InspectOptions{Progress: func(int64, int64) {
				Expect(os.Truncate(path, 2*size)).To(Succeed())
			}})).To(find("unchecked blob: cannot be read: it changed while it was being read"))
		})
	})
})

var _ = DescribeTable("Open marks as damaged only what is broken", func(content []byte, isDamaged bool) {
	_, err := checkpoint.Open(saved(content))
	Expect(err).To(HaveOccurred())
	Expect(err).To(map[bool]OmegaMatcher{true: MatchError(checkpoint.ErrDamaged), false: Not(MatchError(checkpoint.ErrDamaged))}[isDamaged])
},
	Entry("a cut file", ggufWith("a", 1)[:30], true),
	Entry("a version that is garbage", ggufFile{version: 0x12345}.bytes(), true),
	Entry("a version to come", ggufFile{version: 4}.bytes(), false),
	Entry("an unknown type", safetensorsOf(filled("a", "NEW", 1, 1)), false),
)
