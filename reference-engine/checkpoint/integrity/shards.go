package integrity

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
)

// numberedPattern is looser than what Open takes, since published models also have names such as model-1-of-61.safetensors,
// model-00000-of-00002.safetensors and model.safetensors-00001-of-00094.safetensors.
var numberedPattern = regexp.MustCompile(`^(.+)-(\d{1,6})(-of-(\d{1,6})\.safetensors)$`)

// numbered is what a file's name says of its set of shards. The zero value is for a file that stands alone.
type numbered struct {
	prefix, digits, suffix string
	count                  int
}

func parseNumbered(name string) numbered {
	if set, ok := filenames.ParseShard(name); ok && set.Extension != filenames.SafetensorsSuffix {
		return numbered{set.Stem, "00001", "-of-" + set.CountText + set.Extension, set.Count}
	}
	match := numberedPattern.FindStringSubmatch(name)
	if match == nil {
		return numbered{}
	}
	number, _ := strconv.Atoi(match[2]) // The pattern admits only digits.
	count, _ := strconv.Atoi(match[4])
	if count == 0 || number > count {
		return numbered{}
	}
	return numbered{match[1], match[2], match[3], count}
}

func (n numbered) sameSet(other numbered) bool {
	return n.count > 0 && n.prefix == other.prefix && n.suffix == other.suffix
}

// index returns the usual name of the set's index, or "" if it would have none.
func (n numbered) index() string {
	if !strings.HasSuffix(n.suffix, filenames.SafetensorsSuffix) {
		return ""
	}
	return strings.TrimSuffix(n.prefix, filenames.SafetensorsSuffix) + filenames.IndexSuffix
}

// shardName returns the name of one shard of a set, which need not be there.
func (s *checker) shardName(set numbered, number int) string {
	padded := fmt.Sprintf("%s-%0*d%s", set.prefix, len(set.digits), number, set.suffix)
	// A name such as 10-of-61 does not tell whether the first is 1 or 01.
	if s.byName[padded] == nil && set.digits[0] != '0' {
		return fmt.Sprintf("%s-%d%s", set.prefix, number, set.suffix)
	}
	return padded
}

// shardsWith returns the names of all the shards in a file's set, and the number of the first.
func (s *checker) shardsWith(name string, set numbered) (names []string, first int) {
	if set.count == 0 {
		return []string{name}, 1
	}
	first, last := 1, set.count
	if set.index() != "" && s.byName[s.shardName(set, 0)] != nil {
		// Some sets that count from zero end at the count, and some before it.
		if first = 0; s.byName[s.shardName(set, last)] == nil {
			s.reportf(Unchecked, ofStructure, s.shardName(set, last), "absent, and only the index would tell whether shards that count from zero go so far")
			last--
		}
	}
	for number := first; number <= last; number++ {
		names = append(names, s.shardName(set, number))
	}
	return names, first
}
