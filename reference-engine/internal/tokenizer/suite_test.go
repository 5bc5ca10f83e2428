package tokenizer

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

func TestTokenizer(t *testing.T) {
	RegisterFailHandler(Fail)
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		Expect(flag.Set("rapid.seed", "1")).To(Succeed())
	}
	RunSpecs(t, "Tokenizer")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// folder is a model's files in memory.
type folder map[string]string

func (f folder) read(name string) ([]byte, error) {
	content, ok := f[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return []byte(content), nil
}

func fixtureFolder(name string) folder {
	files := folder{}
	for _, file := range []string{"tokenizer.json", "tokenizer_config.json"} {
		files[file] = string(must(os.ReadFile(filepath.Join("testdata", name, file))))
	}
	return files
}

func open(path string) *checkpoint.Checkpoint {
	source := must(checkpoint.Open(path))
	DeferCleanup(source.Close)
	return source
}

// fixture loads a folder or a GGUF file of testdata.
func fixture(name string) *Tokenizer {
	if strings.HasSuffix(name, ".gguf") {
		return must(Load(open(filepath.Join("testdata", name))))
	}
	return must(loadFolder(fixtureFolder(name).read))
}

func (t *Tokenizer) spell(ids ...int32) []string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = string(t.Bytes(id))
	}
	return texts
}

// encode is Encode for a text on which it cannot fail.
func (t *Tokenizer) encode(text string, options EncodeOptions) []int32 {
	ids, err := t.Encode(text, options)
	if err != nil {
		panic(err)
	}
	return ids
}
