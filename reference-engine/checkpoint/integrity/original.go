package integrity

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/hub"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/manifest"
)

// original is what the files are compared with.
type original struct {
	// name is "" if there is nothing to compare with.
	name  string
	files []*expected
	// published is set if the hashes are the hub's, and so are those of the model as it was made.
	published bool
	// unasked is set if the hashes are those that a cache names its files by.
	unasked bool
	// copied is the original's own checker, if it is on disk.
	copied *checker
	// shared has the weights that are the original's own, through a link.
	shared []*checkedFile
	// coverage says what follows if the original and the folder do not have the same files.
	coverage coverage
	// askForHash fills in a hash that the hub's list lacks.
	askForHash func(ctx context.Context, file *expected) error
}

type coverage uint8

const (
	// exact is for a record of one folder, none of whose files may be missing.
	exact coverage = iota
	// superset is for a repository, of which people take only what they need.
	superset
	// partial is for hashes that happen to be known.
	partial
)

// expected is one file of the original.
type expected struct {
	name string
	size *int64 // nil if unknown
	// hash is a SHA-256 or a Git id, or "" if unknown.
	hash    string
	tensors []manifest.Tensor
	// copy is the file itself, if the original is on disk.
	copy *checkedFile
}

func (e *expected) isWeights() bool {
	return e.name == "" || filenames.IsWeights(e.name) || len(e.tensors) > 0 || e.copy != nil && e.copy.Weights
}

func (s *checker) findOriginal(ctx context.Context, against string) (original, error) {
	if against == "" {
		return s.blobNames(), nil
	}
	info, err := disk.Stat(against)
	_, isEmbedded := checkpoint.Embedded(against)
	switch {
	case isEmbedded:
	case errors.Is(err, fs.ErrNotExist) && hub.IsHash(strings.ToLower(against)) && !hub.IsGitID(against):
		return original{name: "the given SHA-256", files: []*expected{{hash: strings.ToLower(against)}}}, nil
	case errors.Is(err, fs.ErrNotExist):
		id, err := hub.ParseID(against, disk.WithoutPath(err))
		if err != nil {
			return original{}, err
		}
		return s.hubOriginal(ctx, id)
	case err != nil:
		return original{}, err
	case !info.IsDir() && !checkpoint.IsWeightFile(against) && !strings.HasSuffix(against, filenames.IndexSuffix):
		return listedOriginal(against)
	}
	return s.copiedOriginal(against)
}

func listedOriginal(listPath string) (original, error) {
	data, err := disk.ReadSmallFile(listPath)
	if err != nil {
		return original{}, errors.Unwrap(err)
	}
	files, ours, err := manifest.Parse(data)
	o := original{name: listPath}
	// A published list of sums often covers every quantization of a model.
	if !ours && slices.ContainsFunc(files, func(file manifest.File) bool { return filenames.IsGGUF(file.Name) }) {
		o.coverage = superset
	}
	for _, file := range files {
		o.files = append(o.files, &expected{name: file.Name, size: file.Size, hash: file.SHA256, tensors: file.Tensors})
	}
	return o, err
}

func (s *checker) copiedOriginal(against string) (original, error) {
	other, err := newChecker(against, false)
	if err != nil {
		return original{}, errors.Unwrap(err)
	}
	if !slices.ContainsFunc(other.files, func(file *checkedFile) bool { return file.Weights }) {
		return original{}, errors.New("no safetensors or GGUF weights found")
	}
	shared, all := s.sharedWith(other)
	if all || other.files[0].embedded != nil && s.folder == other.folder {
		return original{}, errors.New("these are the very files that are being checked, or links to them")
	}
	other.checkStructure()
	o := original{name: against, copied: other, shared: shared}
	if !other.whole {
		o.coverage = partial
	}
	for _, file := range other.files {
		o.files = append(o.files, &expected{name: file.Name, size: &file.Size, copy: file})
	}
	return o, nil
}

// sharedWith returns the weights that are also in another set of files, under whatever name, and whether they all are.
func (s *checker) sharedWith(other *checker) (shared []*checkedFile, all bool) {
	bySize := map[int64][]fs.FileInfo{}
	for _, file := range other.files {
		if info, err := os.Stat(file.path); err == nil && file.Weights {
			bySize[info.Size()] = append(bySize[info.Size()], info)
		}
	}
	all = true
	for _, file := range s.files {
		if !file.Weights {
			continue
		}
		if info, err := os.Stat(file.path); err == nil && slices.ContainsFunc(bySize[info.Size()], func(theirs fs.FileInfo) bool { return os.SameFile(info, theirs) }) {
			shared = append(shared, file)
		} else {
			all = false
		}
	}
	return shared, all && len(shared) > 0
}

func (s *checker) hubOriginal(ctx context.Context, id hub.ID) (original, error) {
	published, err := id.Published(ctx, s.folder)
	if err != nil {
		return original{}, err
	}
	o := original{name: published.Name, published: true, coverage: superset}
	for _, name := range published.Names {
		if file, listed := published.Files[name]; listed {
			o.files = append(o.files, &expected{name: name, size: &file.Size, hash: file.Hash()})
		}
	}
	o.askForHash = func(ctx context.Context, file *expected) (err error) {
		if file.hash, err = published.Hash(ctx, file.name); errors.Is(err, hub.ErrNoHash) {
			return nil
		}
		return err
	}
	return o, nil
}

// blobNames makes an original of the hashes that the caches of Hugging Face and Ollama name their files by.
func (s *checker) blobNames() original {
	o := original{coverage: partial, unasked: true}
	for _, file := range s.files {
		if hash, published := hashInName(file.path); hash != "" {
			o.name, o.published = "the cache's hashes", published
			o.files = append(o.files, &expected{name: file.Name, hash: hash})
		}
	}
	return o
}

// hashInName follows links until it comes to a blob. Ollama's may have been imported from anywhere.
func hashInName(location string) (hash string, published bool) {
	const mostLinks = 8
	for range mostLinks {
		folder, name := filepath.Dir(location), filepath.Base(location)
		if hash, found := strings.CutPrefix(name, "sha256-"); found && hub.IsHash(hash) && !hub.IsGitID(hash) {
			return hash, false
		}
		if resolved, err := filepath.EvalSymlinks(folder); err == nil {
			folder = resolved
		}
		if inBlobs, _ := path.Match("models--*/blobs", filepath.Base(filepath.Dir(folder))+"/"+filepath.Base(folder)); inBlobs && hub.IsHash(name) {
			return name, true
		}
		target, err := os.Readlink(location)
		if err != nil {
			break
		}
		if location = target; !filepath.IsAbs(target) {
			location = filepath.Join(folder, target)
		}
	}
	return "", false
}
