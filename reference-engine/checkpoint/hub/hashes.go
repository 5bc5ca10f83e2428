package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"strings"
)

// maxPlainBytes is well above the size from which the hub keeps a file in LFS.
const maxPlainBytes = 64 << 20

// ErrNoHash says that the hub, or rather a mirror of it, withholds a file's hash.
var ErrNoHash = errors.New("the hub gives no hash for the file")

// IsHash reports whether text could be the SHA-256 or the Git id of a file.
func IsHash(text string) bool { return etagPattern.MatchString(text) }

// IsGitID tells the Git id of a small file from a SHA-256.
func IsGitID(hash string) bool { return len(hash) == hex.EncodedLen(sha1.Size) }

// NewDigest returns the function that made the hash of a file of size bytes.
func NewDigest(hash string, size int64) hash.Hash {
	if !IsGitID(hash) {
		return sha256.New()
	}
	digest := sha1.New()
	fmt.Fprintf(digest, "blob %d\x00", size)
	return digest
}

// fits reports whether a hash can be that of the content. The Git id of a large file is that of its LFS pointer.
func (f File) fits(hash string) bool {
	return IsHash(hash) && (!IsGitID(hash) || f.LFSSize == nil && f.Size <= maxPlainBytes)
}

// Hash returns the hash of the content, which names it in the cache. It is
// empty where the hub withholds hashes.
func (f File) Hash() string {
	if etag := cmp.Or(f.SHA256, f.BlobID); f.fits(etag) {
		return etag
	}
	return ""
}

// Hash returns the hash of a snapshot's file: from the file list, or else from the file's own
// headers. That is also where a gated repository, whose list is public, says no.
func (c *Client) Hash(ctx context.Context, s *Snapshot, name string) (string, error) {
	file := s.Files[name]
	if etag := file.Hash(); etag != "" {
		return etag, nil
	}
	if c.settings.Offline {
		return "", ErrNoHash
	}
	header, _, err := c.query(ctx, http.MethodHead, c.fileAddress(s, name))
	if err != nil {
		return "", err
	}
	etag := strings.Trim(strings.TrimPrefix(cmp.Or(header.Get("X-Linked-Etag"), header.Get("Etag")), "W/"), `"`)
	if !file.fits(etag) {
		return "", ErrNoHash
	}
	return etag, nil
}
