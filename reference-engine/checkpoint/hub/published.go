package hub

import (
	"context"
	"errors"
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
)

// Published is what the hub says of a model's files.
type Published struct {
	// Name is the repository and its commit.
	Name string
	// Names are those of Files that the id picks.
	Names []string
	Files map[string]File
	// Hash asks for a hash that the list lacks, and may fail with ErrNoHash.
	Hash func(ctx context.Context, name string) (string, error)
}

// Published lists the files that a local folder should equal.
func (id ID) Published(ctx context.Context, folder string) (*Published, error) {
	settings, err := SettingsFromEnvironment()
	if err != nil {
		return nil, err
	}
	// The branch may have moved on since the snapshot was made.
	if commit := id.repository.CommitOf(folder); commit != "" && !id.revisionGiven {
		id.revision = commit
	}
	client := NewClient(settings)
	var snapshot *Snapshot
	if !settings.Offline {
		snapshot, err = client.Lookup(ctx, id.repository, id.revision)
	} else if snapshot, err = client.Cached(id.repository, id.revision); err != nil || !snapshot.Listed {
		err = Unavailable(errors.New("HF_HUB_OFFLINE is set, and the cache has no list of that revision's files"))
	}
	if err != nil {
		return nil, err
	}
	names := snapshot.Names()
	if id.namesGGUF() {
		entry, err := id.choose(names)
		if err != nil {
			return nil, err
		}
		names = filenames.Shards(entry)
	}
	return &Published{
		Name: fmt.Sprintf("%s/%s@%.12s", id.repository.Owner, id.repository.Name, snapshot.Commit), Names: names, Files: snapshot.Files,
		Hash: func(ctx context.Context, name string) (string, error) { return client.Hash(ctx, snapshot, name) },
	}, nil
}
