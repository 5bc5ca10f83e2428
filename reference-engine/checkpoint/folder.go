package checkpoint

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/gguf"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/safetensors"
)

// FindEntry returns path if it is a file. For a folder it returns a file of
// the one model in it, preferring safetensors to GGUF.
func FindEntry(path string) (string, error) {
	info, err := disk.Stat(path)
	if err != nil {
		return "", disk.InFile(path, err)
	}
	if !info.IsDir() {
		return path, nil
	}
	names, err := disk.VisibleNames(path)
	if err != nil {
		return "", disk.InFile(path, err)
	}
	models := filenames.SafetensorsModels(names)
	if len(models) == 0 {
		models = filenames.GGUFModels(filenames.Filter(names, func(name string) bool {
			return filenames.IsGGUF(name) || HasGGUFMagic(filepath.Join(path, name))
		}))
	}
	switch {
	case len(models) == 1:
		return filepath.Join(path, pastStaleIndex(path, models[0], names)), nil
	case len(models) > 1:
		return "", disk.InFile(path, fmt.Errorf("holds %d models, so name one of them: %s", len(models), filenames.QuoteList(models)))
	case slices.Contains(names, "snapshots") && slices.Contains(names, "blobs"):
		return "", disk.InFile(path, fmt.Errorf("holds a repository's whole cache; give its hub id, or a folder in %q",
			filepath.Join(path, "snapshots")))
	}
	return "", disk.InFile(path, filenames.NoWeightsError(names))
}

// pastStaleIndex returns entry, unless that is the index of other shards than the folder's.
func pastStaleIndex(folder, entry string, names []string) string {
	if !strings.HasSuffix(entry, filenames.IndexSuffix) {
		return entry
	}
	// Whoever opens an index that cannot be read reports it.
	if index, err := safetensors.ReadIndex(filepath.Join(folder, entry)); err == nil {
		if shard, stale := filenames.InPlaceOfIndex(entry, index.Shards(), names); stale {
			return shard
		}
	}
	return entry
}

// HasGGUFMagic tells a GGUF file by its content.
func HasGGUFMagic(path string) bool { return bytes.HasPrefix(disk.Peek(path), []byte(gguf.Magic)) }

// IsWeightFile goes by the name, or else by the content.
func IsWeightFile(path string) bool {
	if name := filepath.Base(path); filenames.IsWeights(name) || filenames.IsForeignWeights(name) {
		return true
	}
	start := disk.Peek(path)
	// Safetensors has no magic number, but the upper half of its header's length is zero.
	return bytes.HasPrefix(start, []byte(gguf.Magic)) || safetensors.Recognize(start) && bytes.Equal(start[4:8], make([]byte, 4))
}
