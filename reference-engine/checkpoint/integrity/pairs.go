package integrity

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
)

// comparison pairs the files under inspection with those of an original.
type comparison struct {
	*checker
	original
	// prefix is the folder of the original that the checked one stands for, with a slash, or "".
	prefix string
	pairs  map[*checkedFile]*expected
	taken  map[*expected]bool
}

// prepareComparison does all that needs the network, and pairs the files that can be paired unread.
func (s *checker) prepareComparison(ctx context.Context, against string) (*comparison, error) {
	o, err := s.findOriginal(ctx, against)
	c := &comparison{checker: s, original: o, pairs: map[*checkedFile]*expected{}, taken: map[*expected]bool{}}
	if err == nil {
		c.pairByName()
		c.pairRenamed(func(file *checkedFile, other *expected) bool { return other.size != nil && *other.size == file.Size })
		err = c.askForHashes(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot compare with %q: %w", against, disk.WithoutPath(err))
	}
	return c, nil
}

func (c *comparison) askForHashes(ctx context.Context) error {
	for _, file := range c.checker.files {
		if other := c.pairs[file]; other != nil && other.hash == "" && c.askForHash != nil {
			if err := c.askForHash(ctx, other); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *comparison) pair(file *checkedFile, other *expected) {
	c.pairs[file], c.taken[other] = other, true
}

// pairByName allows that the original has the files in a subfolder, as a repository has each quantization, and a list of sums the whole path.
func (c *comparison) pairByName() {
	scores := map[string]int{"": 0}
	for _, other := range c.original.files {
		for start := 0; ; {
			if file := c.byName[other.name[start:]]; file != nil {
				scores[other.name[:start]] += 2
				if other.size != nil && *other.size == file.Size {
					scores[other.name[:start]]++
				}
			}
			slash := strings.IndexByte(other.name[start:], '/')
			if slash < 0 {
				break
			}
			start += slash + 1
		}
	}
	for prefix := range scores {
		if path.Base(prefix) == filepath.Base(c.folder) {
			scores[prefix] += 2
		}
	}
	c.prefix = slices.MaxFunc(slices.Sorted(maps.Keys(scores)), func(a, b string) int { return cmp.Compare(scores[a], scores[b]) })
	for _, other := range c.original.files {
		if name, within := strings.CutPrefix(other.name, c.prefix); within && c.byName[name] != nil {
			c.pair(c.byName[name], other)
		}
	}
}

// unpaired returns the weights on both sides that have no partner yet.
func (c *comparison) unpaired() (files []*checkedFile, others []*expected) {
	files = slices.DeleteFunc(slices.Clone(c.checker.files), func(file *checkedFile) bool { return !file.Weights || c.pairs[file] != nil })
	others = slices.DeleteFunc(slices.Clone(c.original.files), func(other *expected) bool { return !other.isWeights() || c.taken[other] })
	return files, others
}

// pairRenamed pairs a GGUF file or a blob with the only one that fits. Servers find safetensors by their names, so
// those are paired like this only if one file was asked about.
func (c *comparison) pairRenamed(fits func(*checkedFile, *expected) bool) {
	files, others := c.unpaired()
	for _, file := range files {
		candidates := slices.DeleteFunc(slices.Clone(others), func(other *expected) bool {
			ours, theirs := path.Ext(file.Name), path.Ext(other.name)
			return c.taken[other] || ours != "" && theirs != "" && !strings.EqualFold(ours, theirs) || !fits(file, other)
		})
		if len(candidates) == 1 && (!c.whole || path.Ext(file.Name) != filenames.SafetensorsSuffix || candidates[0].name == "") {
			c.pair(file, candidates[0])
		}
	}
}

// pairByContent is for the files that are left once their hashes are known.
func (c *comparison) pairByContent() {
	c.pairRenamed(func(file *checkedFile, other *expected) bool { return file.SHA256 != "" && file.SHA256 == other.hash })
	files, others := c.unpaired()
	all := slices.DeleteFunc(slices.Clone(c.original.files), func(other *expected) bool { return !other.isWeights() })
	if len(files) == 1 && len(others) == 1 && len(all) == 1 {
		c.pairRenamed(func(*checkedFile, *expected) bool { return true })
	}
}

// unpairResharded parts shards that have the original's names and, between them, its tensors, but are cut in other places.
func (c *comparison) unpairResharded() {
	var moved []*checkedFile
	var allOurs, allTheirs []string
	for file, other := range c.pairs {
		if !file.hasValidHeader() || file.failure != nil || file.SHA256 == other.hash {
			continue
		}
		var ours, theirs []string
		for _, tensor := range file.header.Tensors {
			ours = append(ours, tensor.Name)
		}
		for _, tensor := range other.tensors {
			theirs = append(theirs, tensor.Name)
		}
		if !sameNames(ours, theirs) {
			moved, allOurs, allTheirs = append(moved, file), append(allOurs, ours...), append(allTheirs, theirs...)
		}
	}
	if sameNames(allOurs, allTheirs) {
		for _, file := range moved {
			delete(c.taken, c.pairs[file])
			delete(c.pairs, file)
		}
	}
}

// sameNames sorts both.
func sameNames(a, b []string) bool {
	slices.Sort(a)
	slices.Sort(b)
	return slices.Equal(a, b)
}

// originalsToRead returns the files of an original on disk that the comparison will need.
func (c *comparison) originalsToRead() (copies []*checkedFile) {
	files, _ := c.unpaired()
	for _, other := range c.original.files {
		if other.copy != nil && (c.taken[other] || len(files) > 0 && other.isWeights()) {
			copies = append(copies, other.copy)
		}
	}
	return copies
}
