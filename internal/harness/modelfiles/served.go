package modelfiles

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/integrity"
)

// Of returns the inspection with what the target says that it loaded.
func (i *Inspected) Of(ctx context.Context, target history.Target) *history.Inspection {
	record := i.Inspection
	// The second is vLLM's.
	record.Served = cmp.Or(gjson.GetBytes(target.Settings, "model_path").Str, gjson.GetBytes(target.Settings, "root").Str)
	if _, known := i.relations[record.Served]; !known {
		i.relations[record.Served] = i.relationTo(ctx, record.Served)
	}
	record.Relation = i.relations[record.Served]
	return &record
}

func (i *Inspected) relationTo(ctx context.Context, served string) history.Relation {
	if Same(served, i.folder) || slices.ContainsFunc(i.Files, func(file history.File) bool { return Same(served, filepath.Join(i.folder, file.Name)) }) {
		return history.SameFiles
	}
	// A relative path starts from the server's working folder, which need not be ours.
	if info, err := os.Stat(served); err == nil && filepath.IsAbs(served) {
		switch same, err := i.isCopiedAt(ctx, served, info.IsDir()); {
		case same:
			return history.SameFiles
		case !errors.Is(err, fs.ErrPermission):
			return history.OtherFiles
		}
	}
	// Ollama names its copy by its hash, which must do if that is out of our reach.
	if match := ollamaBlob.FindStringSubmatch(served); match != nil {
		if slices.ContainsFunc(i.Files, func(file history.File) bool { return file.SHA256 == match[1] }) {
			return history.SameFiles
		}
		return history.OtherFiles
	}
	if strings.EqualFold(filepath.Ext(served), ".gguf") && !slices.ContainsFunc(i.Files, func(file history.File) bool { return filepath.Ext(file.Name) != ".safetensors" }) {
		return history.OtherFiles
	}
	return ""
}

// ollamaBlob matches the name that Ollama gives a file, on any system.
var ollamaBlob = regexp.MustCompile(`sha256-([0-9a-f]{64})$`)

// isCopiedAt goes by content. A single file may have any name, and several must have their own.
func (i *Inspected) isCopiedAt(ctx context.Context, path string, isFolder bool) (bool, error) {
	if !isFolder {
		if len(i.all) == 1 {
			return hasContent(ctx, path, i.all[0])
		}
		if !slices.ContainsFunc(i.Files, func(file history.File) bool { return file.Name == filepath.Base(path) }) {
			return false, nil
		}
		path = filepath.Dir(path)
	}
	for _, file := range i.all {
		if same, err := hasContent(ctx, filepath.Join(path, file.Name), file); !same {
			return false, err
		}
	}
	return len(i.all) > 0, nil
}

// hasContent opens only a plain file of the right size, since the path is the server's to choose.
func hasContent(ctx context.Context, path string, want integrity.InspectedFile) (bool, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() != want.Size {
		return false, err
	}
	hash, err := hashOf(ctx, path, want.Size)
	return hash == want.SHA256, err
}

func hashOf(ctx context.Context, path string, size int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // It was only read.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	hash := sha256.New()
	_, err = io.Copy(hash, io.LimitReader(file, size))
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Same reports whether two paths name one file or folder.
func Same(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
