package canary

import (
	_ "embed" // for the Modelfile
	"errors"
	"fmt"
	"io/fs"
	"path"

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
		addModel(files, Name, Model(), GGUFPath),
		addModel(files, DraftName, Draft(), DraftGGUFPath),
		addModel(files, HybridName, Hybrid(), HybridGGUFPath),
	)
	return files, err
}

// addModel adds a model as a GGUF file, and its folder's files beside that.
func addModel(files map[string][]byte, name string, folder fs.FS, ggufPath string) error {
	source, err := checkpoint.OpenFS(name, folder)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // It is only read.
	tokens, err := tokenizer.ReadPortable(source)
	if err != nil {
		return err
	}
	if files[ggufPath], err = convert.ToGGUF(source, convert.Options{Name: name, Tokenizer: tokens}); err != nil {
		return fmt.Errorf("converting %s to GGUF: %w", name, err)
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
	return export.Write(dir, files)
}
