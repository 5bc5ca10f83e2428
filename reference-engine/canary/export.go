package canary

import (
	"bytes"
	_ "embed" // for the Modelfile
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/inferdiff/inferdiff/internal/system/output"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/convert"
)

// Where Export puts the files that servers are pointed at.
const (
	GGUFPath      = "canary.gguf"
	DraftGGUFPath = "draft/draft.gguf"
	ModelfilePath = "Modelfile"
)

// ErrOccupied means that Export found something else where one of its files belongs.
var ErrOccupied = errors.New("is in the way")

//go:embed Modelfile
var modelfile []byte

// Files returns what Export writes, by slash-separated path.
func Files() (map[string][]byte, error) {
	files := map[string][]byte{ModelfilePath: slices.Clone(modelfile)}
	err := errors.Join(addModel(files, Name, Model(), GGUFPath), addModel(files, DraftName, Draft(), DraftGGUFPath))
	return files, err
}

// addModel adds a model as a GGUF file, and its folder's files beside that.
func addModel(files map[string][]byte, name string, folder fs.FS, ggufPath string) error {
	source, err := checkpoint.OpenFS(name, folder)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // It is only read.
	if files[ggufPath], err = convert.ToGGUF(source, name); err != nil {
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
// Modelfile, and its draft model in both formats under draft. It leaves alone a file that is already right, and writes
// nothing if one differs. Each file appears whole or not at all.
func Export(dir string) error {
	files, err := Files()
	if err != nil {
		return err
	}
	missing := map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		target := filepath.Join(dir, filepath.FromSlash(name))
		switch err := compare(target, files[name]); {
		case errors.Is(err, fs.ErrNotExist):
			missing[target] = files[name]
		case err != nil:
			return err
		}
	}
	for target, content := range missing {
		if err := writeWhole(target, content); err != nil {
			return fmt.Errorf("cannot write %q: %w", target, err)
		}
	}
	return nil
}

// compare succeeds if target holds content, and gives fs.ErrNotExist if nothing is there.
func compare(target string, content []byte) error {
	_, err := os.Lstat(target)
	if errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("a file %w of the folder %q", ErrOccupied, filepath.Dir(target))
	}
	if err != nil {
		return err
	}
	if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() && info.Size() == int64(len(content)) {
		if found, err := os.ReadFile(target); err != nil || bytes.Equal(found, content) {
			return err
		}
	}
	return fmt.Errorf("%q %w: it differs from this version's file, so remove it or name another folder", target, ErrOccupied)
}

// writeWhole gives the file its name only once it is complete.
func writeWhole(target string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	if err := output.Replace(target, content); err != nil {
		return err
	}
	// A server may run as another user, as Ollama's does.
	return os.Chmod(target, 0o644)
}
