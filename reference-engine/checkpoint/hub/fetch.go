package hub

import (
	"context"
	"errors"
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
)

// Fetch brings the weights into the cache, unless they are there, and returns the path to open.
func (id ID) Fetch(ctx context.Context, settings Settings, progress func(file string, done, total int64),
) (string, error) {
	client := NewClient(settings)
	cachedPath, final, cacheErr := id.fromCache(client)
	switch {
	case cacheErr == nil && (final || settings.Offline):
		return cachedPath, nil
	case settings.Offline:
		return "", Unavailable(fmt.Errorf("HF_HUB_OFFLINE is set, and %w", cacheErr))
	}

	// With a complete copy at hand there is no reason to wait out an outage.
	lookup := client
	if cacheErr == nil {
		lookup = client.WithoutRetries()
	}
	snapshot, err := lookup.Lookup(ctx, id.repository, id.revision)
	switch {
	case errors.Is(err, ErrUnavailable) && cacheErr == nil:
		return cachedPath, nil
	case errors.Is(err, ErrUnavailable):
		return "", fmt.Errorf("%w, and %w", err, cacheErr)
	case err != nil:
		return "", err
	}

	path, err := id.gather(snapshot, func(name string) error {
		return client.Download(ctx, snapshot, name, func(done, total int64) { progress(name, done, total) })
	})
	if err == nil {
		_ = snapshot.Remember() // A read-only cache that has every file is still usable.
	}
	return path, err
}

// fromCache returns a complete cached copy. It is final if the hub could have
// nothing to add to it.
func (id ID) fromCache(client *Client) (path string, final bool, err error) {
	snapshot, err := client.Cached(id.repository, id.revision)
	if err != nil {
		return "", false, err
	}
	if path, err = id.gather(snapshot, snapshot.Check); err != nil {
		return "", false, fmt.Errorf("the cached snapshot cannot be used: %w", err)
	}
	return path, snapshot.Pinned() && snapshot.Listed, nil
}

// CachedPath finds the weights in the cache, however incomplete its files are.
func (id ID) CachedPath() (string, error) {
	settings, err := SettingsFromEnvironment()
	if err != nil {
		return "", err
	}
	snapshot, err := NewClient(settings).Cached(id.repository, id.revision)
	if err != nil {
		return "", fmt.Errorf("no such local path, and %w", err)
	}
	if id.file == "" && id.quantization == "" {
		return snapshot.Path(""), nil
	}
	entry, err := id.choose(snapshot.Names())
	if err == nil && !disk.Exists(snapshot.Path(entry)) {
		err = fmt.Errorf("%q is not in the cache", entry)
	}
	return snapshot.Path(entry), err
}
