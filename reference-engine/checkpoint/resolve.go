package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/hub"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
)

// ErrUnavailable matches a failure of the network, the hub or a disk that is
// written to, as opposed to a name that is wrong.
var ErrUnavailable = hub.ErrUnavailable

// Resolve returns a path for Open. A name that is embedded or exists on disk
// is returned as it is.
//
// A hub id (owner/name, then optionally /file.gguf or :quantization,
// then optionally @revision) is downloaded into the Hugging Face cache, or
// taken from there if the hub cannot be reached. Progress, which may be nil,
// is called only for files that need downloading.
func Resolve(ctx context.Context, name string, progress func(file string, done, total int64)) (string, error) {
	path, err := resolve(ctx, name, hub.SettingsFromEnvironment, progress)
	if err != nil {
		return "", fmt.Errorf("%q: %w", name, err)
	}
	return path, nil
}

func resolve(ctx context.Context, name string, readSettings func() (hub.Settings, error),
	progress func(file string, done, total int64),
) (string, error) {
	if _, found := Embedded(name); found {
		return name, nil
	}
	_, err := disk.Stat(name)
	if err == nil {
		return name, nil
	}
	// A denied or broken path exists, so it is not a hub id.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, disk.ErrBrokenLink) {
		return "", disk.WithoutPath(err)
	}
	id, err := hub.ParseID(name, disk.WithoutPath(err))
	if err != nil {
		return "", err
	}
	settings, err := readSettings()
	if err != nil {
		return "", err
	}
	if progress == nil {
		progress = func(string, int64, int64) {}
	}
	return id.Fetch(ctx, settings, progress)
}
