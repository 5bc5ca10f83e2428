package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// The umask narrows these, so a group can share a cache.
	folderMode = 0o777
	fileMode   = 0o666

	lockPollInterval = 200 * time.Millisecond

	// The hub serves larger files only through its Xet protocol. A mirror may have no such limit.
	maxHTTPBytes = 50_000_000_000
)

// Download puts a file of a snapshot into the cache, unless it is there already.
// Progress is told the bytes on disk so far.
func (c *Client) Download(ctx context.Context, s *Snapshot, name string, progress func(done, total int64)) error {
	if err := s.Check(name); !errors.Is(err, errNotCached) {
		return err
	}
	file, address := s.Files[name], c.fileAddress(s, name)
	etag, err := c.Hash(ctx, s, name)
	if errors.Is(err, ErrNoHash) {
		return Unavailable(fmt.Errorf("%w, so a download could not be verified", err))
	} else if err != nil {
		return err
	}
	blob := s.inCache("blobs", etag)
	lockPath := filepath.Join(s.cache, ".locks", s.repository.folderName(), etag+".lock")
	for _, path := range []string{blob, lockPath, s.Path(name)} {
		if err := os.MkdirAll(filepath.Dir(path), folderMode); err != nil {
			return cacheError(err)
		}
	}

	lock := flock.New(lockPath, flock.SetPermissions(fileMode))
	defer func() { _ = lock.Close() }()
	waiting := func() {
		_, done := longestPart(blob, file.Size)
		progress(done, file.Size)
	}
	if err := acquire(ctx, lock, waiting); err != nil {
		return err
	}
	// Whoever held the lock may have done the work.
	if err := s.Check(name); !errors.Is(err, errNotCached) {
		return err
	}
	err = checkSize(blob, file.Size)
	if errors.Is(err, errNotCached) {
		transfer := &transfer{client: c, address: address, etag: etag, size: file.Size, progress: progress}
		if err = transfer.run(ctx, blob); errors.Is(err, ErrUnavailable) && file.Size > maxHTTPBytes && transfer.furthest == 0 {
			err = fmt.Errorf("%w; the hub serves no file of over 50 GB by plain HTTP, so fetch it with `hf download` first", err)
		}
	}
	if err != nil {
		return err
	}
	return cacheError(link(blob, s.Path(name)))
}

func (c *Client) fileAddress(s *Snapshot, name string) *url.URL {
	segments := []string{s.repository.Owner, s.repository.Name, "resolve", s.Commit}
	return c.address(append(segments, strings.Split(name, "/")...)...)
}

// acquire waits for the lock that huggingface_hub takes for the same blob. That only
// saves fetching it twice, so where there are no locks it goes ahead.
func acquire(ctx context.Context, lock *flock.Flock, waiting func()) error {
	for {
		if locked, err := lock.TryLock(); locked || err != nil {
			return nil //nolint:nilerr // Nothing relies on the lock.
		}
		waiting()
		if err := sleep(ctx, lockPollInterval); err != nil {
			return err
		}
	}
}

func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// link points a snapshot's entry at its blob. Where there are no symbolic
// links it moves the blob there, as huggingface_hub does.
func link(blob, entry string) error {
	target, err := filepath.Rel(filepath.Dir(entry), blob)
	if err != nil {
		return err
	}
	// Another download may have made the link, and be about to follow it.
	if linked, _ := os.Readlink(entry); linked == target {
		return nil
	}
	if err := os.Remove(entry); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Symlink(target, entry); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return os.Rename(blob, entry)
}
