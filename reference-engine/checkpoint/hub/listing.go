package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

const (
	maxReplyBytes = 32 << 20
	maxPages      = 1000
	maxFiles      = 100_000
)

var (
	commitPattern   = regexp.MustCompile(`^[0-9a-f]{40}$`)
	etagPattern     = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	nextLinkPattern = regexp.MustCompile(`<([^>]*)>[^,<]*;\s*rel="?next\b`)
)

// File is what the hub says about one file, in the form in which
// huggingface_hub caches it.
type File struct {
	Size    int64  `json:"size"`
	BlobID  string `json:"blob_id"`              // Git's id of the file, or of its LFS pointer
	SHA256  string `json:"lfs_sha256,omitempty"` // of large files only
	LFSSize *int64 `json:"lfs_size,omitempty"`
	XetHash string `json:"xet_hash,omitempty"`
}

// Lookup asks the hub which commit a revision of a repository is, and which
// files it has. It writes nothing to the cache.
func (c *Client) Lookup(ctx context.Context, repository Repository, revision string) (*Snapshot, error) {
	var model struct {
		Commit string `json:"sha"`
	}
	address := c.address("api", "models", repository.Owner, repository.Name, "revision", revision)
	if _, err := c.getJSON(ctx, address, &model); err != nil {
		return nil, err
	}
	if !commitPattern.MatchString(model.Commit) {
		return nil, Unavailable(fmt.Errorf("the hub gave %.80q as the commit, which is not a commit hash", model.Commit))
	}
	snapshot, err := c.list(ctx, c.newSnapshot(repository, revision, model.Commit), model.Commit)
	if err != nil && !errors.Is(err, ErrUnavailable) && revision != model.Commit {
		// Some mirrors list only branches. Downloads are still from the commit, and are compared with the listed hashes.
		if snapshot, again := c.list(ctx, c.newSnapshot(repository, revision, model.Commit), revision); again == nil {
			return snapshot, nil
		}
	}
	return snapshot, err
}

func (c *Client) list(ctx context.Context, snapshot *Snapshot, revision string) (*Snapshot, error) {
	snapshot.Listed = true
	address := c.address("api", "models", snapshot.repository.Owner, snapshot.repository.Name, "tree", revision)
	address.RawQuery = "recursive=true&expand=false"
	for range maxPages {
		var page []treeEntry
		header, err := c.getJSON(ctx, address, &page)
		if err != nil {
			return nil, err
		}
		if err := snapshot.addPage(page); err != nil {
			return nil, err
		}
		if address, err = nextPage(address, header); err != nil {
			return nil, err
		} else if address == nil {
			return snapshot, nil
		}
	}
	return nil, fmt.Errorf("the file list is over the limit of %d pages", maxPages)
}

type treeEntry struct {
	Type    string `json:"type"`
	Path    string `json:"path"`
	Size    int64  `json:"size"`
	ID      string `json:"oid"`
	XetHash string `json:"xetHash"`
	LFS     *struct {
		ID string `json:"oid"`
	} `json:"lfs"`
}

func (s *Snapshot) addPage(page []treeEntry) error {
	for _, entry := range page {
		if entry.Type != "file" {
			continue
		}
		file := File{Size: entry.Size, BlobID: entry.ID, XetHash: entry.XetHash}
		if entry.LFS != nil {
			file.SHA256, file.LFSSize = entry.LFS.ID, new(entry.Size)
		}
		if err := s.add(entry.Path, file); err != nil {
			return err
		}
	}
	return nil
}

// nextPage returns nil after the last page. It takes only the query from the
// link, because a mirror passes on links that point at the original hub.
func nextPage(current *url.URL, header http.Header) (*url.URL, error) {
	match := nextLinkPattern.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
	if match == nil {
		return nil, nil
	}
	link, err := url.Parse(match[1])
	if err != nil || link.RawQuery == current.RawQuery {
		return nil, Unavailable(fmt.Errorf("the file list has the bad paging link %.200q", match[1]))
	}
	next := *current
	next.RawQuery = link.RawQuery
	return &next, nil
}

func (c *Client) getJSON(ctx context.Context, address *url.URL, value any) (http.Header, error) {
	header, body, err := c.query(ctx, http.MethodGet, address)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(body, value) != nil {
		return nil, Unavailable(fmt.Errorf("%s does not answer as a hub does: it sent %.80q", c.settings.Endpoint.Host, body))
	}
	return header, nil
}

// query makes a request whose reply is small.
func (c *Client) query(ctx context.Context, method string, address *url.URL) (header http.Header, body []byte, err error) {
	err = c.retry(ctx, func() (bool, error) {
		response, err := c.send(ctx, method, address, nil, c.settings.MetadataTimeout)
		if err != nil {
			return false, err
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode >= http.StatusBadRequest {
			return false, c.refusal(response)
		}
		header = response.Header
		if body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1)); len(body) > maxReplyBytes {
			err = Unavailable(fmt.Errorf("the hub's reply is over the limit of %d bytes", maxReplyBytes))
		}
		return false, err
	})
	return header, body, err
}
