package convert_test

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/arch"
	"github.com/inferdiff/inferdiff/reference-engine/internal/convert"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

func TestConvert(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "convert")
}

// The tokenizer's GGUF file was written by the Python gguf package.
const (
	weightsFixture   = "../model/testdata/tiny/qwen3"
	tokenizerFixture = "../tokenizer/testdata/qwen2"
)

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func open(path string) *checkpoint.Checkpoint {
	opened := must(checkpoint.Open(path))
	DeferCleanup(opened.Close)
	return opened
}

func values(source *checkpoint.Checkpoint, tensor checkpoint.Tensor) []float32 {
	decoded := make([]float32, tensor.Len())
	Expect(tensor.Type.Dequantize(decoded, must(io.ReadAll(source.Reader(tensor))))).To(Succeed())
	return decoded
}

// toGGUF converts the fixtures, after replacing some text in their JSON files.
func toGGUF(replacements ...string) ([]byte, error) {
	edit := func(text []byte) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(strings.NewReplacer(replacements...).Replace(string(text)))}
	}
	config := sizeOfVocabulary.ReplaceAll(must(os.ReadFile(weightsFixture+"/safetensors/config.json")), []byte(`"vocab_size": 912`))
	var zeros convert.Safetensors
	for _, slot := range must(arch.Build(checkpoint.Outline(fstest.MapFS{"config.json": edit(config)}, nil, nil))).Slots {
		zeros.Add(slot.Name.HF, "F16", slot.Shape(), make([]uint16, slot.StoredLen()))
	}
	source := must(checkpoint.OpenFS("tiny", fstest.MapFS{
		"model.safetensors":     {Data: zeros.File()},
		"config.json":           edit(config),
		"tokenizer.json":        edit(must(os.ReadFile(tokenizerFixture + "/tokenizer.json"))),
		"tokenizer_config.json": edit([]byte(`{"eos_token": "<|im_end|>", "pad_token": "<|endoftext|>", "chat_template": "T"}`)),
	}))
	return convert.ToGGUF(source, convert.Options{Name: "tiny", Tokenizer: must(tokenizer.ReadPortable(source))})
}

var sizeOfVocabulary = regexp.MustCompile(`"vocab_size": \d+`)

var _ = Describe("ToGGUF", func() {
	var ours *checkpoint.Checkpoint
	BeforeEach(func() {
		path := filepath.Join(GinkgoT().TempDir(), "tiny.gguf")
		Expect(os.WriteFile(path, must(toGGUF()), 0o600)).To(Succeed())
		ours = open(path)
	})

	It("writes the tokenizer as the gguf package does, padded to the model's rows", func() {
		const prefix, size = "tokenizer.ggml.", 905
		theirs := open(tokenizerFixture + ".gguf").Metadata()
		for _, key := range []string{"model", "pre", "merges"} {
			Expect(ours.Metadata()).To(HaveKeyWithValue(prefix+key, theirs[prefix+key]))
		}
		tokens, _ := ours.Metadata().Strings(prefix + "tokens")
		types, _ := ours.Metadata().Ints(prefix + "token_type")
		wantTokens, _ := theirs.Strings(prefix + "tokens")
		wantTypes, _ := theirs.Ints(prefix + "token_type")
		Expect(tokens[:size]).To(Equal(wantTokens[:size]))
		Expect(types[:size]).To(Equal(wantTypes[:size]))
		Expect([]any{len(tokens), tokens[911], types[911]}).To(Equal([]any{912, "[PAD911]", int64(5)}))
		Expect(ours.Metadata()).To(And(
			HaveKeyWithValue(prefix+"eos_token_id", BeEquivalentTo(902)), HaveKeyWithValue(prefix+"bos_token_id", BeEquivalentTo(900)),
			HaveKeyWithValue(prefix+"add_bos_token", false), HaveKeyWithValue("tokenizer.chat_template", "T"),
		))
	})

	DescribeTable("refuses",
		func(message string, replacements ...string) {
			Expect(toGGUF(replacements...)).Error().To(MatchError(ContainSubstring(message)))
		},
		Entry("too few rows", "rows for only 900", "912", "900"),
		Entry("a model with no end", "no eos_token", "eos_token\"", "other\""),
	)
})
