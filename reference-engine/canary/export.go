package canary

import (
	"bytes"
	_ "embed" // for the Modelfile
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/convert"
	"github.com/inferdiff/inferdiff/reference-engine/internal/export"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// Where Export puts the files that servers are pointed at.
const (
	GGUFPath      = "canary.gguf"
	DraftGGUFPath = "draft/draft.gguf"
	ModelfilePath = "Modelfile"

	HybridGGUFPath      = "hybrid/hybrid.gguf"
	HybridModelfilePath = "hybrid/Modelfile"
	// HeadlessGGUFPath is the hybrid for Ollama and older builds of llama.cpp, which refuse a file that has an MTP head.
	HeadlessGGUFPath = "hybrid/without-mtp.gguf"
)

// ErrOccupied means that Export found something else where one of its files belongs.
var ErrOccupied = export.ErrOccupied

//go:embed Modelfile
var modelfile string

//go:embed hybrid.Modelfile
var hybridModelfile string

// Modelfile returns the file that describes the canary to Ollama.
func Modelfile() string { return modelfile }

// Files returns what Export writes, by slash-separated path.
func Files() (map[string][]byte, error) {
	files := map[string][]byte{ModelfilePath: []byte(modelfile), HybridModelfilePath: []byte(hybridModelfile)}
	err := errors.Join(
		addModel(files, Model(), GGUFPath, convert.Options{Name: Name}),
		addModel(files, Draft(), DraftGGUFPath, convert.Options{Name: DraftName}),
		addModel(files, Hybrid(), HybridGGUFPath, convert.Options{Name: HybridName}),
		addModel(files, Hybrid(), HeadlessGGUFPath, convert.Options{Name: HybridName, DropHead: true}),
	)
	return files, err
}

// addModel adds a model as a GGUF file, and its folder's files beside that.
func addModel(files map[string][]byte, folder fs.FS, ggufPath string, options convert.Options) error {
	source, err := checkpoint.OpenFS(options.Name, folder)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // It is only read.
	if options.Tokenizer, err = tokenizer.ReadPortable(source); err != nil {
		return err
	}
	if files[ggufPath], err = convert.ToGGUF(source, options); err != nil {
		return fmt.Errorf("converting %s to GGUF: %w", options.Name, err)
	}
	return fs.WalkDir(folder, ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path.Join(path.Dir(ggufPath), file)], err = fs.ReadFile(folder, file)
		}
		return err
	})
}

// Export writes the canary to dir for other servers to load: as a Hugging Face folder, as a GGUF file with an Ollama
// Modelfile, and likewise its draft model under draft and the hybrid under hybrid. It leaves alone a file that is already
// right, and writes nothing if one differs. Each file appears whole or not at all.
func Export(dir string) error {
	files, err := Files()
	if err != nil {
		return err
	}
	err = export.Write(dir, files)
	if errors.Is(err, ErrOccupied) && holdsAnother(dir, files) {
		return fmt.Errorf("another version's canary %w in %q. Name a new folder, or remove that one; then load the new files into your server, "+
			"since --weights %s now means them", ErrOccupied, dir, Name)
	}
	return err
}

// holdsAnother reports whether dir has an export whose weights are not these.
func holdsAnother(dir string, files map[string][]byte) bool {
	return slices.ContainsFunc([]string{GGUFPath, DraftGGUFPath, HybridGGUFPath}, func(name string) bool {
		found, err := os.ReadFile(filepath.Join(dir, name))
		return err == nil && bytes.HasPrefix(found, []byte("GGUF")) && !bytes.Equal(found, files[name])
	})
}
