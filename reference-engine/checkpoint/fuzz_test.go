package checkpoint_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/integrity"
)

// The specs run these on their seeds alone. `just fuzz` searches for more.

// expectTame opens and inspects hostile files. Neither may panic, allocate out of proportion to them, or give text that acts on a terminal.
func expectTame(g Gomega, path, against string, size int) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	opened, openErr := checkpoint.Open(path)
	inspection, err := integrity.Inspect(context.Background(), path, integrity.InspectOptions{Against: against})
	runtime.ReadMemStats(&after)
	g.Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", 4*allocationLimit+1000*size))

	var texts []string
	if openErr == nil {
		g.Expect(opened.Close()).To(Succeed())
	} else if texts = append(texts, openErr.Error()); err == nil {
		g.Expect(inspection.Findings).NotTo(BeEmpty(), "Inspect passes what Open refuses: %v", openErr)
	}
	if err != nil {
		texts = append(texts, err.Error())
	} else {
		for _, finding := range inspection.Findings {
			texts = append(texts, finding.Text)
		}
	}
	for _, text := range texts {
		g.Expect(text != "" && !strings.ContainsFunc(text, unicode.IsControl)).To(BeTrue(), "%q", text)
	}
}

// fuzzFile puts the fuzzer's bytes into a sound model's folder, under the given name.
func fuzzFile(f *testing.F, model files, name, against string, seeds ...[]byte) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	folder := f.TempDir()
	for name, content := range model {
		NewWithT(f).Expect(os.WriteFile(filepath.Join(folder, name), content, 0o644)).To(Succeed())
	}
	if against != "" {
		against = filepath.Join(folder, against)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		g := NewWithT(t)
		// Some file systems wait for the disk when a file is overwritten.
		g.Expect(os.RemoveAll(filepath.Join(folder, name))).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(folder, name), content, 0o644)).To(Succeed())
		expectTame(g, folder, against, len(content))
	})
}

func fixture(f *testing.F, name string) []byte {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	NewWithT(f).Expect(err).NotTo(HaveOccurred())
	return content
}

func FuzzGGUF(f *testing.F) {
	fuzzFile(f, files{}, "m.gguf", "", fixture(f, "formats.gguf"), ggufPart(1),
		ggufWith("blk.1.nextn.w", 1, key("general.architecture", "a"), key("a.block_count", uint32(2)), key("list", []string{"x"})))
}

func FuzzSafetensors(f *testing.F) {
	fuzzFile(f, files{}, weightsName, "", fixture(f, "formats.safetensors"), safetensorsWith("a", "b"),
		safetensorsOf(filled("l.0.weight", "U32", 4, 2, 8), filled("l.0.scales", "U8", 1, 2, 2), filled("new", "F3", 1, 3)))
}

func FuzzIndex(f *testing.F) {
	fuzzFile(f, shardedModel(), indexName, "", shardedModel()[indexName])
}

func FuzzManifest(f *testing.F) {
	fuzzFile(f, changed(), "list", "list", fixture(f, "manifest-1.json"),
		[]byte(strings.Repeat("ab", 32)+" *a/model.safetensors\nSHA256 (config.json) = "+strings.Repeat("0", 64)))
}
