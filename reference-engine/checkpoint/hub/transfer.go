package hub

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const chunkBytes = 256 << 10

// transfer downloads one blob through a part of its own, hashing as it goes.
type transfer struct {
	client   *Client
	address  *url.URL
	etag     string
	size     int64
	progress func(done, total int64)

	file     *os.File
	digest   hash.Hash
	done     int64 // bytes in file and in digest
	furthest int64 // the most that done has ever been
	spliced  bool  // whether the bytes come from more than one response
}

// run makes blob appear only once its size and hash are right.
func (t *transfer) run(ctx context.Context, blob string) error {
	var err error
	if t.file, err = openPart(blob); err != nil {
		return cacheError(err)
	}
	if err = t.fill(ctx, blob); err == nil {
		err = cacheError(t.file.Sync())
	}
	if closeErr := t.file.Close(); err == nil {
		err = cacheError(closeErr)
	}
	if err == nil {
		err = cacheError(os.Rename(t.file.Name(), blob))
	}
	// Another download may have finished first, and removed our part.
	if checkSize(blob, t.size) == nil {
		removeParts(blob, func(fs.FileInfo) bool { return true })
		return nil
	}
	pausePart(t.file.Name(), blob)
	return err
}

func (t *transfer) fill(ctx context.Context, blob string) error {
	if err := t.takeUpParts(ctx, blob); err != nil {
		return err
	}
	return t.client.retry(ctx, func() (bool, error) {
		before := t.furthest
		var err error
		if t.done < t.size {
			err = t.request(ctx)
		}
		if err == nil {
			err = t.verify()
		}
		return t.furthest > before, err
	})
}

// takeUpParts hashes what our own part has, and adds what a longer one has beyond that.
func (t *transfer) takeUpParts(ctx context.Context, blob string) error {
	t.digest = NewDigest(t.etag, t.size)
	if sizeOf(t.file.Name()) > t.size {
		return t.restart()
	}
	err := t.copyPart(ctx, t.digest, t.file)
	longest, length := longestPart(blob, t.size)
	if other, openErr := os.Open(longest); openErr == nil {
		if err == nil && length > t.done {
			err = t.copyPart(ctx, io.MultiWriter(t.file, t.digest), io.NewSectionReader(other, t.done, length-t.done))
		}
		_ = other.Close() // It is only read.
	}
	if t.spliced = t.done > 0; err == nil {
		removeParts(blob, func(part fs.FileInfo) bool {
			return part.Name() != filepath.Base(t.file.Name()) && time.Since(part.ModTime()) > abandonedAfter
		})
	}
	return err
}

func (t *transfer) copyPart(ctx context.Context, to io.Writer, from io.Reader) error {
	for ctx.Err() == nil {
		n, err := io.CopyN(to, from, chunkBytes)
		if n > 0 {
			t.advance(n)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return cacheError(err)
		}
	}
	return ctx.Err()
}

func (t *transfer) restart() error {
	t.digest, t.done, t.spliced = NewDigest(t.etag, t.size), 0, false
	return cacheError(t.file.Truncate(0))
}

// discard drops bytes that cannot be trusted and returns why.
func (t *transfer) discard(why error) error {
	if err := t.restart(); err != nil {
		return err
	}
	return why
}

func (t *transfer) advance(n int64) {
	t.done += n
	t.furthest = max(t.furthest, t.done)
	t.progress(t.done, t.size)
}

// request asks for the rest of the file and stores as much as arrives.
func (t *transfer) request(ctx context.Context) error {
	header := http.Header{"Accept-Encoding": {"identity"}}
	if t.done > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", t.done))
	}
	t.advance(0)
	response, err := t.client.send(ctx, http.MethodGet, t.address, header, t.client.settings.DownloadTimeout)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()

	switch status := response.StatusCode; {
	case status == http.StatusOK:
		// A login page in place of the file must not cost the part already saved.
		if response.ContentLength >= 0 && response.ContentLength != t.size {
			return transient(fmt.Errorf("the hub offers %d bytes but lists the file at %d", response.ContentLength, t.size))
		}
		// The server sends the whole file, whether or not a range was asked for.
		if err := t.restart(); err != nil {
			return err
		}
	case status == http.StatusPartialContent &&
		strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", t.done)):
		t.spliced = t.spliced || t.done > 0
	case status == http.StatusPartialContent, status == http.StatusRequestedRangeNotSatisfiable:
		return t.discard(transient(fmt.Errorf("the hub cannot resume from byte %d (HTTP %d)", t.done, status)))
	default:
		return t.client.refusal(response)
	}
	return t.store(response.Body)
}

func (t *transfer) store(body io.Reader) error {
	buffer := make([]byte, chunkBytes)
	for {
		n, readErr := body.Read(buffer)
		if int64(n) > t.size-t.done {
			return t.discard(Unavailable(fmt.Errorf("the hub sent more than the %d bytes that it lists", t.size)))
		}
		if n > 0 {
			if _, err := t.file.WriteAt(buffer[:n], t.done); err != nil {
				return cacheError(err)
			}
			t.digest.Write(buffer[:n])
			t.advance(int64(n))
		}
		switch {
		case readErr == nil:
		case t.done == t.size:
			return nil
		case errors.Is(readErr, io.EOF):
			return transient(fmt.Errorf("the download ended after %d of %d bytes", t.done, t.size))
		default:
			return readErr
		}
	}
}

// verify asks for another try only if the fault may lie in an earlier part.
func (t *transfer) verify() error {
	sum := hex.EncodeToString(t.digest.Sum(nil))
	if sum == t.etag {
		return nil
	}
	return t.discard(outage{
		error:     fmt.Errorf("the download is corrupt: its hash is %s but the hub lists %s", sum, t.etag),
		transient: t.spliced,
	})
}
