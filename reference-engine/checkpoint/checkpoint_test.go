package checkpoint_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

const lfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:5af5\nsize 269060552\n"

var _ = Describe("Open", func() {
	right, wrong := safetensorsWith("right"), safetensorsWith("wrong")

	DescribeTable("finds the model in a folder", func(content files) {
		folder := content.folder()
		model := open(folder)
		Expect(model.Path()).To(Equal(folder))
		Expect(tensorNames(model)).To(Equal([]string{"right"}))
	},
		Entry("the standard name first", files{"model.safetensors": right, "consolidated.safetensors": wrong}),
		Entry("any name if alone", files{"weights.safetensors": right, "._weights.safetensors": nil}),
		Entry("safetensors before GGUF", files{"model.safetensors": right, "m.gguf": ggufWith("wrong", 1)}),
		Entry("GGUF by its magic", files{"sha256-1": ggufWith("right", 1), "sha256-2": []byte("{}"), "sub/file": nil}),
		Entry("GGUF beside its projector", files{"m.gguf": ggufWith("right", 1), "mmproj-m.gguf": ggufWith("wrong", 1)}),
	)

	DescribeTable("says what a folder holds instead", func(content files, cause string) {
		Expect(openError(content.folder())).To(ContainSubstring(cause))
	},
		Entry("nothing", files{}, "no safetensors or GGUF weights"),
		Entry("a pickle", files{"pytorch_model.bin": []byte("PK\x03\x04")}, `PyTorch pickles ("pytorch_model.bin")`),
		Entry("several models", files{"a.gguf": nil, "b-00001-of-00002.gguf": nil, "b-00002-of-00002.gguf": nil},
			`holds 2 models, so name one of them: "a.gguf", "b-00001-of-00002.gguf"`),
		Entry("a whole cache", files{"blobs/1": nil, "snapshots/1/config.json": nil}, "give its hub id"),
		Entry("an LFS pointer", files{"m.gguf": []byte(lfsPointer)}, `m.gguf": a Git LFS pointer`),
		Entry("an HTML page", files{"model.safetensors": []byte("\n<!DOCTYPE html><title>404")}, "an HTML page"),
		Entry("an empty file", files{"m.gguf": nil}, "the file is empty"),
		Entry("a few bytes", files{"m.gguf": []byte("GG")}, "truncated: it has only 2 bytes"),
		Entry("zeros", files{"m.gguf": make([]byte, 1000)}, "begins with zeros"),
		Entry("a renamed pickle", files{"m.gguf": []byte("PK\x03\x04 archive")}, "PyTorch pickle"),
		Entry("an error message", files{"m.gguf": []byte("Entry not found")}, `begins with "Entry not found"`),
		Entry("a folder named as weights", files{"m.gguf/file": nil}, "not a regular file"),
	)

	It("reports a missing path", func() {
		_, err := checkpoint.Open("testdata/absent")
		Expect(err).To(MatchError(fs.ErrNotExist))
	})

	Context("on a snapshot of links", func() {
		var root, snapshot string
		BeforeEach(func() {
			root = files{"blobs/1": right, "blobs/2": []byte("{}"), "snapshot/tokenizer.json": []byte(lfsPointer)}.folder()
			snapshot = filepath.Join(root, "snapshot")
			for name, blob := range map[string]string{"model.safetensors": "1", "config.json": "2", "broken.json": "3"} {
				Expect(os.Symlink("../blobs/"+blob, filepath.Join(snapshot, name))).To(Succeed())
			}
		})

		It("reads the files beside the link, not beside the blob", func() {
			Expect(open(filepath.Join(snapshot, "model.safetensors")).ReadFile("config.json")).To(BeEquivalentTo("{}"))
		})

		It("tells an absent file from a damaged one", func() {
			failure := func(name string) error {
				_, err := open(snapshot).ReadFile(name)
				return err
			}
			Expect(failure("absent.json")).To(MatchError(fs.ErrNotExist))
			Expect(failure("../blobs/2")).To(MatchError(fs.ErrNotExist))
			Expect(failure("broken.json")).To(And(MatchError(ContainSubstring("a broken link")), Not(MatchError(fs.ErrNotExist))))
			Expect(failure("tokenizer.json")).To(MatchError(ContainSubstring("a Git LFS pointer")))
			Expect(os.Truncate(filepath.Join(root, "blobs/2"), 1<<30)).To(Succeed())
			Expect(failure("config.json")).To(MatchError(ContainSubstring("over the limit of 268435456 bytes")))
		})

		It("reports a lost blob", func() {
			Expect(os.Remove(filepath.Join(root, "blobs/1"))).To(Succeed())
			Expect(openError(snapshot)).To(HaveSuffix(`model.safetensors": a broken link to "../blobs/1"`))
		})
	})

	It("reads the same values from SmolLM2 and, within rounding, from its Q8_0 file", func() {
		original := open(testassets.Need("models/SmolLM2-135M-Instruct"))
		quantized := open(testassets.Need("models/SmolLM2-135M-Instruct-Q8_0.gguf"))
		Expect(original.Quantization()).To(Equal("BF16"))
		Expect(quantized.Quantization()).To(Equal("Q8_0"))
		Expect(quantized.Tensors()).To(HaveLen(len(original.Tensors())))

		const originalName, quantizedName = "model.layers.29.mlp.down_proj.weight", "blk.29.ffn_down.weight"
		Expect(found(quantized.Tensor(quantizedName)).Shape).To(Equal(found(original.Tensor(originalName)).Shape))
		exact, rounded := decoded(original, originalName), decoded(quantized, quantizedName)
		for start := 0; start < len(exact); start += 32 * 101 {
			block := exact[start : start+32]
			step := max(slices.Max(block), -slices.Min(block)) / 127
			for i, value := range block {
				Expect(rounded[start+i]).To(BeNumerically("~", value, 0.6*step))
			}
		}
	})
})
