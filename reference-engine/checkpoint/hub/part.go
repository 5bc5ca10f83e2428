package hub

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A lock does not keep other machines out on every file system, so no two downloads ever write to one file. Each has a
// part of its own, which it renames as paused when it gives up. The next one takes that over by renaming it, which only
// one can do. Any other part may still have a writer, and is only read.
const (
	incompleteSuffix = ".incomplete"
	partInfix        = ".inferdiff-"
	pausedSuffix     = partInfix + "paused" + incompleteSuffix
	// abandonedAfter is far longer than a download that is alive goes without writing.
	abandonedAfter = 10 * time.Minute
)

// openPart returns a file that nobody else writes to, with whatever a paused download had fetched.
func openPart(blob string) (*os.File, error) {
	path := blob + partInfix + rand.Text() + incompleteSuffix
	// There may be none. One that there is must not look abandoned.
	_, _ = os.Chtimes(blob+pausedSuffix, time.Time{}, time.Now()), os.Rename(blob+pausedSuffix, path)
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE, fileMode)
}

// pausePart leaves a closed part for a later download, unless it would add nothing.
func pausePart(path, blob string) {
	if sizeOf(path) <= sizeOf(blob+pausedSuffix) || os.Rename(path, blob+pausedSuffix) != nil {
		_ = os.Remove(path) // A leftover is harmless.
	}
}

// parts returns a blob's partial files by their paths: ours, and the one that huggingface_hub resumes from.
func parts(blob string) map[string]fs.FileInfo {
	found := map[string]fs.FileInfo{}
	entries, _ := os.ReadDir(filepath.Dir(blob)) // What cannot be listed is fetched again.
	for _, entry := range entries {
		path := filepath.Join(filepath.Dir(blob), entry.Name())
		if info, err := entry.Info(); err == nil && (path == blob+incompleteSuffix || strings.HasPrefix(path, blob+partInfix)) {
			found[path] = info
		}
	}
	return found
}

// longestPart returns the part that has the most of a blob of this size, or "".
func longestPart(blob string, size int64) (longest string, length int64) {
	for path, info := range parts(blob) {
		if info.Size() > length && info.Size() <= size {
			longest, length = path, info.Size()
		}
	}
	return longest, length
}

func removeParts(blob string, unwanted func(fs.FileInfo) bool) {
	for path, info := range parts(blob) {
		if unwanted(info) {
			_ = os.Remove(path) // A leftover is harmless.
		}
	}
}
