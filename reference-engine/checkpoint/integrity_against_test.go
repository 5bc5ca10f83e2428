package checkpoint_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf16"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/integrity"
)

func compare(path, against string) *integrity.Inspection {
	GinkgoHelper()
	return inspectWith(path, integrity.InspectOptions{Against: against})
}

func compareError(path, against string) error {
	_, err := integrity.Inspect(context.Background(), path, integrity.InspectOptions{Against: against})
	return err
}

func beVerified() OmegaMatcher { return HaveField("Verified()", true) }

var (
	norm   = filled("model.norm.weight", "F32", 4, 8)
	matrix = filled("model.layers.5.up.weight", "BF16", 2, 4, 8)
)

// recorded is the model of testdata/manifest-1.json.
func recorded() files { return modelOf(norm, matrix).with("config.json", []byte("{}")) }

func changed() files {
	return recorded().with(weightsName, safetensorsOf(norm, matrix.with(20, 1).with(50, 1, 1)))
}

var _ = Describe("Inspect against a folder", func() {
	var original string
	BeforeEach(func() { original = recorded().folder() })

	It("verifies a copy, and nothing without an original", func() {
		Expect(compare(recorded().folder(), original)).To(And(find(), beVerified()))
		Expect(inspect(changed().folder())).To(And(find(), Not(beVerified())))
	})

	DescribeTable("says what differs", func(content files, texts ...string) {
		Expect(compare(content.folder(), original)).To(And(find(texts...), Not(beVerified())))
	},
		Entry("values", changed(), "damage model.safetensors: differs from",
			`damage model.safetensors: tensor "model.layers.5.up.weight" (BF16, layer 5) differs from the original in 2 values, the first at byte 1052 (element 10)`),
		Entry("a shape", recorded().with(weightsName, safetensorsOf(norm, filled(matrix.name, "BF16", 2, 8, 4))), "its SHA-256", "has shape [8 4], but the original has [4 8]"),
		Entry("a type", recorded().with(weightsName, safetensorsOf(norm, filled(matrix.name, "F16", 2, 4, 8))), "its SHA-256", `has the type "BF16" in the original`),
		Entry("tensors", recorded().with(weightsName, safetensorsOf(norm, filled("new", "F32", 4, 1))),
			"it has 1036 bytes, not 1096", `has 1 tensor that the original lacks, starting with "new"`, "lacks 1 tensor of the original's"),
		Entry("only the header", recorded().with(weightsName, safetensorsOf(matrix, norm)), "its SHA-256", "the difference is in the header"),
		Entry("a cut tail", recorded().with(weightsName, recorded()[weightsName][:1090]), "truncated", "it has 1090 bytes, not 1096"),
		Entry("missing and extra files", recorded().without("config.json").with("m.gguf", ggufWith("a", 1)).with("notes.txt", nil),
			"damage config.json: missing", "unchecked m.gguf: extra", "note 1 file extra"),
	)

	It("compares weights that are sharded otherwise by their tensors", func() {
		resharded := func(second entry) string {
			return recorded().without(weightsName).with(firstShard, safetensorsOf(norm)).with(secondShard, safetensorsOf(second)).
				with(indexName, indexOf(map[string]string{norm.name: firstShard, matrix.name: secondShard})).folder()
		}
		Expect(compare(resharded(matrix), original)).To(beVerified())
		Expect(compare(original, resharded(matrix))).To(beVerified())
		Expect(compare(resharded(matrix.with(2, 0)), original).Findings[0]).To(And(HaveField("File", secondShard), HaveField("Offset", int64(dataStart+2))))
	})

	It("compares shards of the same names that are cut elsewhere by their tensors", func() {
		a, b, c := filled("a", "U8", 1, 1), filled("b", "U8", 1, 1), filled("c", "U8", 1, 1)
		late := files{firstShard: safetensorsOf(a, b), secondShard: safetensorsOf(c), indexName: shardedModel()[indexName]}.folder()
		early := func(b entry) string {
			return files{
				firstShard: safetensorsOf(a), secondShard: safetensorsOf(b, c), indexName: indexOf(map[string]string{"a": firstShard, "b": secondShard, "c": secondShard}),
			}.folder()
		}
		Expect(compare(early(b), late)).To(beVerified())
		Expect(compare(early(b.with(0, 1)), late)).To(find(`tensor "b" (U8) differs from the original in 1 value`, "tensor by tensor"))
	})

	It("compares the metadata of GGUF that is split otherwise", func() {
		split := files{secondPart: ggufPart(2), firstPart: ggufWith("t1", 1, key("split.no", uint16(0)), key("split.count", uint16(2)), key("tokenizer.eos", uint32(2)))}.folder()
		merged := func(eos uint32) string {
			return files{"m.gguf": ggufFile{
				keys:    [][]byte{key("tokenizer.eos", eos)},
				tensors: []ggufTensor{{name: "t1", dimensions: []uint64{1}}, {name: "t2", dimensions: []uint64{1}, offset: 32}},
				data:    pack(float32(1), make([]byte, 28), float32(2)),
			}.bytes()}.folder()
		}
		Expect(compare(merged(2), split)).To(beVerified())
		Expect(compare(merged(3), split)).To(find("in its metadata", "tensor by tensor"))

		manifest := filepath.Join(GinkgoT().TempDir(), "m.json")
		inspectWith(split, integrity.InspectOptions{Manifest: manifest})
		Expect(compare(merged(3), manifest)).To(find("unchecked m.gguf: its metadata was not compared", "tensor by tensor"))
	})

	It("names only the first tensors of another model", func() {
		model := func(value byte) string {
			var tensors []entry
			for i := range 23 {
				tensors = append(tensors, filled(fmt.Sprint("t", i), "U8", 1, 1).with(0, value))
			}
			return modelOf(tensors...).folder()
		}
		Expect(compare(model(1), model(2)).Findings).To(And(HaveLen(22), ContainElement(HaveField("Text", "differs from the original in 3 more tensors"))))
	})

	It("says when the original is the one that is broken", func() {
		broken := recorded().with(weightsName, safetensorsOf(norm, matrix.with(0, 0xc0, 0x7f))).folder()
		Expect(compare(original, broken)).To(find("its SHA-256", "in 1 value", `note the original is itself damaged: "model.safetensors": tensor "model.layers.5.up.weight"`))
	})

	It("pairs two files whatever their names", func() {
		folder := files{"a.gguf": ggufWith("t", 1), "b.gguf": ggufWith("t", 1), "c.gguf": ggufWith("t", 2)}.folder()
		Expect(compare(folder+"/b.gguf", folder+"/a.gguf")).To(And(find(), beVerified()))
		Expect(compare(folder+"/c.gguf", folder+"/a.gguf")).To(find(`differs from "a.gguf"`, "differs from the original in 1 value"))
	})

	It("lets no file vouch for itself through a link", func() {
		linked := files{"config.json": []byte("{}")}.folder()
		Expect(os.Symlink(filepath.Join(original, weightsName), filepath.Join(linked, weightsName))).To(Succeed())
		Expect(compareError(linked, original)).To(beBadInput("the very files"))

		whole, partly := shardedModel().folder(), shardedModel().without(firstShard).folder()
		Expect(os.Link(filepath.Join(whole, firstShard), filepath.Join(partly, firstShard))).To(Succeed())
		Expect(compare(partly, whole)).To(And(find("unchecked "+firstShard+": not compared"), Not(beVerified())))
	})

	It("does not verify a folder that has no weights", func() {
		Expect(compare(files{"a.txt": nil}.folder(), filepath.Join(original, weightsName))).To(And(find("unchecked there are no weights here"), Not(beVerified())))
	})

	It("refuses the folder itself, and one with no weights", func() {
		Expect(compareError(original, original+"/.")).To(beBadInput("the very files"))
		Expect(compareError(original, files{"a.txt": nil}.folder())).To(beBadInput("no safetensors or GGUF weights"))
	})
})

var _ = Describe("a manifest", func() {
	// A user may have kept this file. Never write it anew: a later format gets a file beside it.
	const frozen = "testdata/manifest-1.json"

	It("of format 1 verifies a copy, and names the tensor that changed", func() {
		Expect(compare(recorded().folder(), frozen)).To(And(find(), beVerified()))
		Expect(compare(changed().folder(), frozen)).To(find("its SHA-256", `up.weight" (BF16, layer 5) differs from the original, somewhere in the 64 bytes from byte 1032`))
	})

	It("is written as format 1, and is no part of the folder that it lies in", func() {
		folder := recorded().folder()
		path := filepath.Join(folder, "manifest.json")
		expected, err := os.ReadFile(frozen)
		Expect(err).NotTo(HaveOccurred())
		for range 2 {
			inspectWith(folder, integrity.InspectOptions{Manifest: path})
			Expect(os.ReadFile(path)).To(Equal(expected))
		}
		Expect(compare(folder, path)).To(And(find(), beVerified()))
	})

	It("replaces nothing else, and fails before the files are read", func(ctx context.Context) {
		folder := recorded().folder()
		for name, cause := range map[string]string{weightsName: "is not a manifest", "config.json": "is not a manifest", "absent/m.json": "no such file"} {
			Expect(integrity.Inspect(ctx, folder, integrity.InspectOptions{
				Manifest: filepath.Join(folder, name), Progress: func(int64, int64) { defer GinkgoRecover(); Fail("read") },
			})).Error().To(beBadInput(cause))
		}
	})

	sum := fmt.Sprintf("%x", sha256.Sum256(recorded()[weightsName]))
	It("can be a hash that is typed out", func() {
		Expect(compare(recorded().folder(), strings.ToUpper(sum))).To(beVerified())
		Expect(compare(changed().folder(), sum).Findings[0].Text).To(HaveSuffix("not " + sum))
	})

	It("can be a list of sums that lists itself", func() {
		folder := modelOf(norm, matrix).with("SUMS", fmt.Appendf(nil, "%s  ./model.safetensors\n%x  ./SUMS\n", sum, sha256.Sum256(nil))).folder()
		Expect(compare(folder, filepath.Join(folder, "SUMS"))).To(And(find(), beVerified()))
	})

	DescribeTable("can be a list of sums", func(list string) {
		Expect(compare(recorded().folder(), saved([]byte(list)))).To(beVerified())
		Expect(compare(changed().folder(), saved([]byte(list))).Findings[0].Text).To(HaveSuffix("not " + sum))
	},
		Entry("plain", sum+"  model.safetensors\n"),
		Entry("in binary mode, from find", "# sums\n\n"+sum+" *./model.safetensors"),
		Entry("with the whole path", sum+"  /mnt/my models/model.safetensors\n"),
		Entry("escaped", `\`+sum+`  a\nb/model.safetensors`),
		Entry("tagged", "SHA256 (model.safetensors) = "+sum),
		Entry("from openssl", "SHA2-256(model.safetensors)= "+sum),
		Entry("from Windows", string(pack(utf16.Encode([]rune("\ufeff"+strings.ToUpper(sum)+`  C:\models\model.safetensors`+"\r\n"))))),
		Entry("with bare carriage returns", "# sums\r"+sum+"  model.safetensors\r"),
		Entry("with no name", sum+"\n"),
	)

	DescribeTable("is refused with the cause", func(text, cause string) {
		Expect(compareError(recorded().folder(), saved([]byte(text)))).To(beBadInput(cause))
	},
		Entry(nil, "", "it lists no files"),
		Entry(nil, sum+"  a\n"+sum[:32]+"  b\n", "line 2: expected a manifest, or a SHA-256"),
		Entry(nil, sum+"  a\n"+strings.Repeat("0", 64)+"  a\n", `two hashes for "a"`),
		Entry(nil, `{"format": 2, "files": 7}`, "manifest format 2 is newer"),
		Entry(nil, `{"model_type": "llama"}`, "not a manifest"),
		Entry(nil, "{\"format\": 1,\n\"files\": [}", "line 2: invalid character"),
		Entry(nil, `{"format": 1, "files": [{"name": "a", "size": 1, "sha256": "00"}]}`, `file 1 ("a") needs`),
	)
})

var _ = Describe("Inspect against the hub", func() {
	published := func() files {
		return recorded().with("README.md", []byte("Hello")).with(".gitattributes", nil).with("onnx/config.json", []byte("{ }")).
			with("Q4/m.gguf", ggufWith("a", 4)).with("Q8/m.gguf", ggufWith("a", 8))
	}
	var hub *mockHub
	BeforeEach(func() { hub = newMockHub(published()) })
	AfterEach(func() {
		Expect(hub.requests("/resolve/")).To(Or(BeEmpty(), HaveEach(HaveField("Method", http.MethodHead))))
	})

	It("verifies large and small files from every page, and only notes what they do not need", func() {
		GinkgoT().Setenv("HF_TOKEN", "secret")
		Expect(compare(recorded().folder(), repository+"@v2")).To(And(
			beVerified(), HaveField("Original", "acme/tiny@aaaaaaaaaaaa"), HaveField("Files", HaveEach(HaveField("Match", "matches"))),
			find(`note 4 files of acme/tiny@aaaaaaaaaaaa missing, which these weights do not need: "Q4/m.gguf", "Q8/m.gguf", "README.md", "onnx/config.json"`)))
		Expect(hub.requests("/revision/v2")).To(HaveLen(1))
		Expect(hub.requests("/tree/")).To(And(HaveLen(3), HaveEach(HaveField("Authorization", "Bearer secret"))))
	})

	DescribeTable("finds mismatched, missing and extra files", func(content files, texts ...string) {
		Expect(compare(content.folder(), repository)).To(And(find(append(texts, "do not need")...), Not(beVerified())))
	},
		Entry(nil, changed(), "damage model.safetensors: differs from acme/tiny@aaaaaaaaaaaa: its SHA-256"),
		Entry(nil, recorded().with("config.json", []byte("[}")), "damage config.json: differs from acme/tiny@aaaaaaaaaaaa: its Git id is "+gitID([]byte("[}"))),
		Entry(nil, recorded().without("config.json"), "damage config.json: missing"),
		Entry(nil, recorded().with("other.safetensors", safetensorsWith("a")), "unchecked other.safetensors: extra"),
		Entry(nil, recorded().without(weightsName), "damage Q4/m.gguf: missing", "damage Q8/m.gguf: missing", "damage model.safetensors: missing"),
	)

	It("only notes a model card that has changed", func() {
		Expect(compare(recorded().with("README.md", []byte("Hi")).folder(), repository)).To(And(beVerified(), find("do not need", "note README.md: differs")))
	})

	It("finds one quantization by its folder, its hash or its tag", func() {
		folder := files{"Q8/m.gguf": ggufWith("a", 8), "renamed.gguf": ggufWith("a", 4), "bad.gguf": ggufWith("a", 5)}.folder()
		Expect(compare(folder+"/Q8", repository)).To(And(find(), beVerified()))
		Expect(compare(folder+"/renamed.gguf", repository)).To(And(find(), beVerified()))
		Expect(compare(folder+"/bad.gguf", repository)).To(find("unchecked bad.gguf: extra"))
		Expect(compare(folder+"/bad.gguf", repository+":Q4")).To(find(`damage bad.gguf: differs from "Q4/m.gguf"`))
	})

	Context("that keeps hashes out of its list", func() {
		BeforeEach(func() { hub.hidesHashes = true })

		It("asks for each file's own", func() {
			Expect(compare(recorded().folder(), repository)).To(beVerified())
			Expect(compare(changed().folder(), repository).Has(integrity.Damage)).To(BeTrue())
		})

		It("says so if there are none, and still compares sizes", func() {
			hub.inject("/resolve/", always, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Etag", gitID([]byte(lfsPointer))) })
			Expect(compare(changed().folder(), repository)).To(And(find("unchecked model.safetensors: has the right size, but the hub gives no hash", "note"), Not(beVerified())))
			Expect(compare(recorded().with(weightsName, safetensorsOf(norm)).folder(), repository)).To(find("it has 1032 bytes, not 1096", "note"))
		})

		It("explains a gated repository", func() {
			hub.inject("/resolve/", always, refusing(http.StatusUnauthorized, "GatedRepo"))
			Expect(compareError(recorded().folder(), repository)).To(beBadInput("the repository is gated: accept its terms"))
		})
	})

	It("tells a wrong name from a hub that is away", func() {
		Expect(compareError(recorded().folder(), "acme/other")).To(beBadInput("missing or private"))
		GinkgoT().Setenv("HF_HUB_OFFLINE", "1")
		Expect(compareError(recorded().folder(), repository)).To(beUnavailable("HF_HUB_OFFLINE is set"))
	})
})

var _ = DescribeTable("Inspect misses only what a server would need", func(content files, modelOnly bool, texts ...string) {
	newMockHub(recorded().with("tokenizer.json", []byte("{}")).with("merges.txt", []byte("a b")).with("consolidated.safetensors", safetensorsWith("a")))
	Expect(inspectWith(content.folder(), integrity.InspectOptions{Against: repository, ModelOnly: modelOnly})).To(find(texts...))
},
	Entry("not a second tokenizer", recorded().with("tokenizer.json", []byte("{}")), false, "do not need"),
	Entry("nothing for Mistral's format", files{"consolidated.safetensors": safetensorsWith("a")}, false, "do not need"),
	Entry("nothing of one whole model", recorded().with("tokenizer.json", []byte("{}")), true),
	Entry("the tokenizer of one model", recorded(), true, "damage merges.txt: missing", "damage tokenizer.json: missing"),
)

var _ = It("Inspect only notes the line ends of a clone on Windows", func() {
	newMockHub(recorded().with("config.json", []byte("{\n}\n")))
	Expect(compare(recorded().with("config.json", []byte("{\r\n}\r\n")).folder(), repository)).To(And(beVerified(), find("note config.json: differs")))
	Expect(compare(recorded().with("config.json", []byte("{ \n}\r\n")).folder(), repository)).To(find("damage config.json: differs"))
})

var _ = Describe("Inspect in a cache", func() {
	It("holds a snapshot to its blobs' names, and to its own commit", func() {
		hub := newMockHub(smallModel())
		snapshot, err := resolve(repository)
		Expect(err).NotTo(HaveOccurred())
		asked := len(hub.requests(""))
		for _, name := range []string{snapshot, repository, hub.inCache()} {
			Expect(inspect(name)).To(And(find(), beVerified(), HaveField("Folder", snapshot)))
		}
		Expect(hub.requests("")).To(HaveLen(asked))

		Expect(compare(snapshot, repository)).To(beVerified())
		Expect(hub.requests("/revision/" + hub.commit)).To(HaveLen(1))

		Expect(os.WriteFile(hub.snapshot("config.json"), []byte(`{"edited": true}`), 0o644)).To(Succeed())
		Expect(inspect(repository)).To(find("unchecked config.json: differs from the cache's hashes"))
		Expect(compare(snapshot, repository).Has(integrity.Damage)).To(BeTrue())

		blob := smallModel()[weightsName]
		blob[500]++
		Expect(os.WriteFile(hub.snapshot(weightsName), blob, 0o644)).To(Succeed())
		Expect(inspect(repository)).To(find("damage model.safetensors: differs from the cache's hashes", "config.json"))
	})

	It("holds an Ollama blob to its name", func() {
		name := fmt.Sprintf("sha256-%x", sha256.Sum256(ggufWith("a", 1)))
		Expect(inspect(filepath.Join(files{name: ggufWith("a", 1)}.folder(), name))).To(beVerified())
		Expect(inspect(filepath.Join(files{name: ggufWith("a", 2)}.folder(), name))).To(find("its SHA-256"))
	})
})
