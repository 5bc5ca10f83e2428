package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/gguf"
)

// Text is where a model's tokenizer, chat template and settings are: at Path in the cache, or else in Header.
type Text struct {
	Path string
	// Header is that of the repository's GGUF file named Path, of which nothing is stored.
	Header *gguf.Header
}

// FetchText gets what describes a model, without its weights. It prefers the cache to a newer revision, since the cache is
// what a server on this machine has loaded.
func (id ID) FetchText(ctx context.Context) (Text, error) {
	settings, err := SettingsFromEnvironment()
	if err != nil {
		return Text{}, err
	}
	client := NewClient(settings)
	cached, cacheErr := client.Cached(id.repository, id.revision)
	if cacheErr == nil {
		if entry := id.ggufOf(cached); entry != "" && disk.Exists(cached.Path(entry)) {
			return Text{Path: cached.Path(entry)}, nil
		} else if entry == "" && !id.namesGGUF() && !slices.ContainsFunc(companions(cached), func(name string) bool { return cached.Check(name) != nil }) {
			return Text{Path: cached.Path("")}, nil
		}
	}
	if settings.Offline {
		return Text{}, Unavailable(errors.New("HF_HUB_OFFLINE is set, and the cache lacks the tokenizer or the template"))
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
	return Text{Path: snapshot.Path("")}, nil
}

func (id ID) namesGGUF() bool { return id.file != "" || id.quantization != "" }

// ggufOf returns the first part of the GGUF model that the id picks, or "".
func (id ID) ggufOf(snapshot *Snapshot) string {
	entry, err := id.choose(snapshot.Names())
	if err != nil || !filenames.IsGGUF(entry) {
		return ""
	}
	return filenames.Shards(entry)[0]
}

func streamHeader(ctx context.Context, client *Client, snapshot *Snapshot, name string) (Text, error) {
	body, err := client.Stream(ctx, snapshot, name)
	if err != nil {
		return Text{}, fmt.Errorf("%q: %w", name, err)
	}
	defer func() { _ = body.Close() }() // The tensors are not wanted.
	header, err := gguf.ReadHeader(body, snapshot.Files[name].Size)
	if err != nil {
		return Text{}, Unavailable(fmt.Errorf("%q: %w", name, err))
	}
	return Text{Path: name, Header: header}, nil
}
