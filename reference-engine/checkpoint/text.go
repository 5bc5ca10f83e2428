package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/gguf"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/hub"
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
	if folder, found := findEmbedded(name); found {
		return Text{Checkpoint: &Checkpoint{path: name, fsys: folder, format: Safetensors}}, nil
	}
	_, err := stat(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return localText(name), nil
	}
	id, err := parseHubID(name, withoutPath(err))
	if err != nil {
		return Text{}, inFile(name, err)
	}
	text, err := id.fetchText(ctx)
	if err != nil {
		return Text{}, fmt.Errorf("%q: %w", name, err)
	}
	return text, nil
}

func localText(path string) Text {
	text := Text{Checkpoint: &Checkpoint{path: path, folder: path, format: Safetensors}}
	entry, err := findEntry(path)
	if err != nil {
		names, _ := visibleNames(path) // If it cannot be listed, err says so.
		if !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(companionNames, name) }) {
			text.Unreadable = err
		}
		text.Alone = text.Unreadable == nil && !slices.ContainsFunc(names, func(name string) bool { return isWeightFile(filepath.Join(path, name)) })
		return text
	}
	if text.folder = filepath.Dir(entry); !hasGGUFExtension(entry) && !hasGGUFMagic(entry) {
		return text
	}
	first := filepath.Join(text.folder, shardNames(filepath.Base(entry))[0])
	file, size, err := openRegular(first)
	if err == nil {
		defer func() { _ = file.Close() }() // It is only read.
		var header *gguf.Header
		if header, err = gguf.ReadHeader(file, size); err == nil {
			text.format, text.metadata = GGUF, header.Metadata
			return text
		}
	}
	text.Unreadable = inFile(first, err)
	return text
}

// fetchText prefers the cache to a newer revision, since the cache is what a server on this machine has loaded.
func (id hubID) fetchText(ctx context.Context) (Text, error) {
	settings, err := hub.SettingsFromEnvironment()
	if err != nil {
		return Text{}, err
	}
	client := hub.NewClient(settings)
	cached, cacheErr := client.Cached(id.repository, id.revision)
	if cacheErr == nil {
		if entry := id.ggufOf(cached); entry != "" && exists(cached.Path(entry)) {
			return localText(cached.Path(entry)), nil
		} else if entry == "" && !id.namesGGUF() && !slices.ContainsFunc(companions(cached), func(name string) bool { return cached.Check(name) != nil }) {
			return localText(cached.Path("")), nil
		}
	}
	if settings.Offline {
		return Text{}, hub.Unavailable(errors.New("HF_HUB_OFFLINE is set, and the cache lacks the tokenizer or the template"))
	}
	snapshot, err := client.Lookup(ctx, id.repository, id.revision)
	if err != nil {
		return Text{}, err
	}
	if entry := id.ggufOf(snapshot); entry != "" {
		return streamHeader(ctx, client, snapshot, entry)
	}
	if id.namesGGUF() || len(companions(snapshot)) == 0 {
		_, err := id.choose(snapshot.Names())
		return Text{}, errors.Join(err, errors.New("the repository has no tokenizer"))
	}
	for _, name := range companions(snapshot) {
		if err := client.Download(ctx, snapshot, name, func(int64, int64) {}); err != nil {
			return Text{}, fmt.Errorf("%q: %w", name, err)
		}
	}
	// Moving a branch to a commit without weights would take the cached ones from whoever works offline.
	if cacheErr != nil {
		_ = snapshot.Remember() // The files are usable without.
	}
	return localText(snapshot.Path("")), nil
}

func (id hubID) namesGGUF() bool { return id.file != "" || id.quantization != "" }

// ggufOf returns the first part of the GGUF model that the id picks, or "".
func (id hubID) ggufOf(snapshot *hub.Snapshot) string {
	entry, err := id.choose(snapshot.Names())
	if err != nil || !hasGGUFExtension(entry) {
		return ""
	}
	return shardNames(entry)[0]
}

func streamHeader(ctx context.Context, client *hub.Client, snapshot *hub.Snapshot, name string) (Text, error) {
	body, err := client.Stream(ctx, snapshot, name)
	if err != nil {
		return Text{}, fmt.Errorf("%q: %w", name, err)
	}
	defer func() { _ = body.Close() }() // The tensors are not wanted.
	header, err := gguf.ReadHeader(body, snapshot.Files[name].Size)
	if err != nil {
		return Text{}, hub.Unavailable(fmt.Errorf("%q: %w", name, err))
	}
	return Text{Checkpoint: &Checkpoint{path: name, format: GGUF, metadata: header.Metadata}, Alone: true}, nil
}
