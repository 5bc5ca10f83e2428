package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/hub"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/gguf"
)

// Text is the part of a checkpoint that deals with text: its tokenizer, chat template and settings. It has no tensors.
type Text struct {
	*Checkpoint
	// Alone is set where there is a tokenizer or a template, and no weights on this machine.
	Alone bool
	// Unreadable says why nothing could be read of files that are there.
	Unreadable error
}

// OpenText takes the names that Resolve does, for a model of any architecture and tensor type, and folders that have no
// weights. Of a hub id that is not in the cache it fetches the small files, or a GGUF file's header.
func OpenText(ctx context.Context, name string) (Text, error) {
	if folder, found := Embedded(name); found {
		return TextFS(name, folder), nil
	}
	_, err := disk.Stat(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return localText(name), nil
	}
	id, err := hub.ParseID(name, disk.WithoutPath(err))
	if err != nil {
		return Text{}, disk.InFile(name, err)
	}
	text, err := id.FetchText(ctx)
	switch {
	case err != nil:
		return Text{}, fmt.Errorf("%q: %w", name, err)
	case text.Header != nil:
		return Text{Checkpoint: &Checkpoint{path: text.Path, format: GGUF, metadata: text.Header.Metadata}, Alone: true}, nil
	}
	return localText(text.Path), nil
}

// TextFS is OpenText for a Hugging Face folder that is not on disk.
func TextFS(name string, folder fs.FS) Text {
	return Text{Checkpoint: &Checkpoint{path: name, fsys: folder, format: Safetensors}}
}

func localText(path string) Text {
	text := Text{Checkpoint: &Checkpoint{path: path, folder: path, format: Safetensors}}
	entry, err := FindEntry(path)
	if err != nil {
		names, _ := disk.VisibleNames(path) // If it cannot be listed, err says so.
		if !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(filenames.Companions, name) }) {
			text.Unreadable = err
		}
		text.Alone = text.Unreadable == nil && !slices.ContainsFunc(names, func(name string) bool { return IsWeightFile(filepath.Join(path, name)) })
		return text
	}
	if text.folder = filepath.Dir(entry); !filenames.IsGGUF(entry) && !HasGGUFMagic(entry) {
		return text
	}
	first := filepath.Join(text.folder, filenames.Shards(filepath.Base(entry))[0])
	file, size, err := disk.OpenRegular(first)
	if err == nil {
		defer func() { _ = file.Close() }() // It is only read.
		var header *gguf.Header
		if header, err = gguf.ReadHeader(file, size); err == nil {
			text.format, text.metadata = GGUF, header.Metadata
			return text
		}
	}
	text.Unreadable = disk.InFile(first, err)
	return text
}
