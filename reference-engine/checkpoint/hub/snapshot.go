package hub

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/inferdiff/inferdiff/internal/system/output"
)

// A repository's folder in the cache holds:
//
//	blobs/<etag>               a file's content
//	snapshots/<commit>/<name>  a relative link to a blob
//	refs/<revision>            the commit of a branch or tag
//	trees/<commit>.json        the commit's file list

const treeFormat = 1

// Repository names a model repository.
type Repository struct{ Owner, Name string }

func (r Repository) folderName() string { return "models--" + r.Owner + "--" + r.Name }

// CommitOf returns the commit whose snapshot a folder is in, if that is one of this repository's, or "".
func (r Repository) CommitOf(folder string) string {
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		folder = resolved
	}
	_, rest, _ := strings.Cut(filepath.ToSlash(folder), "/"+r.folderName()+"/snapshots/")
	if commit, _, _ := strings.Cut(rest, "/"); commitPattern.MatchString(commit) {
		return commit
	}
	return ""
}

// Snapshot is one commit of a repository and its place in the cache.
type Snapshot struct {
	Commit string
	Files  map[string]File // by slash-separated path
	// Listed says that Files is the hub's whole list, not just what is on disk.
	Listed bool

	cache      string
	repository Repository
	revision   string
}

type cachedTree struct {
	Format int             `json:"format_version"`
	Files  map[string]File `json:"files"`
}

// IsSafeName reports whether a slash-separated file or revision name stays
// inside the folder that it is joined to, and can be shown on a terminal.
func IsSafeName(name string) bool {
	_, err := filepath.Localize(name)
	return err == nil && name != "." && !strings.ContainsFunc(name, unicode.IsControl)
}

func (c *Client) newSnapshot(repository Repository, revision, commit string) *Snapshot {
	return &Snapshot{Commit: commit, Files: map[string]File{}, cache: c.settings.Cache, repository: repository, revision: revision}
}

func (s *Snapshot) add(name string, file File) error {
	switch {
	case !IsSafeName(name):
		return fmt.Errorf("refusing the file name %.200q, which could escape the cache", name)
	case file.Size < 0:
		return fmt.Errorf("the file %.200q is listed with the size %d", name, file.Size)
	case len(s.Files) == maxFiles:
		return fmt.Errorf("the repository's file count is over the limit of %d", maxFiles)
	}
	s.Files[name] = file
	return nil
}

func (s *Snapshot) inCache(elements ...string) string {
	return filepath.Join(s.cache, s.repository.folderName(), filepath.Join(elements...))
}

// Path returns where a file of the snapshot belongs; for "" it is the folder.
func (s *Snapshot) Path(name string) string { return s.inCache("snapshots", s.Commit, name) }

// Names returns the names of Files, sorted.
func (s *Snapshot) Names() []string { return slices.Sorted(maps.Keys(s.Files)) }

// Pinned reports whether the revision asked for is a commit, which never moves.
func (s *Snapshot) Pinned() bool { return s.revision == s.Commit }

// Cached returns what the cache knows of a revision, without asking the hub.
func (c *Client) Cached(repository Repository, revision string) (*Snapshot, error) {
	snapshot := c.newSnapshot(repository, revision, revision)
	if !commitPattern.MatchString(revision) {
		ref, _ := os.ReadFile(snapshot.inCache("refs", revision)) // A missing ref is no commit hash.
		snapshot.Commit = strings.TrimSpace(string(ref))
	}
	if _, err := os.Stat(snapshot.Path("")); err != nil || !commitPattern.MatchString(snapshot.Commit) {
		return nil, fmt.Errorf("the cache %q has no copy of revision %q", c.settings.Cache, revision)
	}
	if snapshot.Listed = snapshot.readTree(); snapshot.Listed {
		return snapshot, nil
	}
	return snapshot, snapshot.listFolder()
}

// readTree loads the cached file list, which older tools do not write.
func (s *Snapshot) readTree() bool {
	var tree cachedTree
	data, err := os.ReadFile(s.inCache("trees", s.Commit+".json"))
	if err != nil || json.Unmarshal(data, &tree) != nil || tree.Format != treeFormat {
		return false
	}
	for name, file := range tree.Files {
		if s.add(name, file) != nil {
			clear(s.Files)
			return false
		}
	}
	return true
}

func (s *Snapshot) listFolder() error {
	folder := os.DirFS(s.Path(""))
	return fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		var file File
		// A broken link is listed too, so that Check finds it missing.
		if info, err := fs.Stat(folder, name); err == nil {
			file.Size = info.Size()
		}
		return s.add(name, file)
	})
}

// errNotCached is Check's answer for a file that a download would supply.
var errNotCached = errors.New("not in the cache")

// Check returns nil if the cache holds a file of the snapshot at its full size.
func (s *Snapshot) Check(name string) error {
	return checkSize(s.Path(name), s.Files[name].Size)
}

// checkSize leaves a file of the wrong size alone: it may have been edited on
// purpose, or be the very damage that the user is looking for.
func checkSize(path string, size int64) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return errNotCached
	}
	if err != nil || info.Size() == size {
		return cacheError(err)
	}
	if blob, err := filepath.EvalSymlinks(path); err == nil {
		path = blob
	}
	return fmt.Errorf("the cached copy has %d bytes but the hub's has %d; delete %q to download it again", info.Size(), size, path)
}

// Remember records the file list and the revision's commit, for use offline.
// Call it after the downloads, so that an interrupted update leaves the
// revision at its last complete snapshot.
func (s *Snapshot) Remember() error {
	var failures []error
	if !s.Pinned() {
		failures = append(failures, writeIfChanged(s.inCache("refs", s.revision), []byte(s.Commit)))
	}
	treePath := s.inCache("trees", s.Commit+".json")
	if _, err := os.Stat(treePath); err != nil && s.fullyHashed() {
		tree, err := json.MarshalIndent(cachedTree{Format: treeFormat, Files: s.Files}, "", " ")
		if err == nil {
			err = writeIfChanged(treePath, tree)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// fullyHashed says whether the list is fit for huggingface_hub to trust.
func (s *Snapshot) fullyHashed() bool {
	for _, file := range s.Files {
		if file.Hash() == "" {
			return false
		}
	}
	return true
}

// writeIfChanged replaces a file atomically.
func writeIfChanged(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && slices.Equal(old, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), folderMode); err != nil {
		return err
	}
	return output.Replace(path, data)
}
