// Package filenames knows how a model's files are named, alike in a local folder and in a hub repository.
package filenames

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The endings of safetensors files and of their index.
const (
	SafetensorsSuffix = ".safetensors"
	IndexSuffix       = ".safetensors.index.json"
)

const maxListedNames = 40

// Companions are the files beside safetensors weights that the engine reads.
var Companions = []string{
	"config.json", "generation_config.json", "quantize_config.json", "hf_quant_config.json",
	"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
	"chat_template.jinja",
}

// shardPattern allows a sixth digit because some well-known models have one.
var shardPattern = regexp.MustCompile(`^(.+)-(\d{5})-of-(0?\d{5})(\.gguf|\.safetensors)$`)

// Shard is a parsed name such as model-00002-of-00003.gguf.
type Shard struct {
	Stem, CountText, Extension string
	Count                      int
}

// ParseShard reports whether name is that of a shard.
func ParseShard(name string) (Shard, bool) {
	match := shardPattern.FindStringSubmatch(name)
	if match == nil {
		return Shard{}, false
	}
	number, _ := strconv.Atoi(match[2]) // The pattern admits only digits.
	count, _ := strconv.Atoi(match[3])
	return Shard{Stem: match[1], CountText: match[3], Extension: match[4], Count: count}, 1 <= number && number <= count
}

func (s Shard) name(number int) string {
	return fmt.Sprintf("%s-%05d-of-%s%s", s.Stem, number, s.CountText, s.Extension)
}

// Shards returns the names of all the files in name's set, which is name
// alone if it is not a shard.
func Shards(name string) []string {
	set, ok := ParseShard(name)
	if !ok {
		return []string{name}
	}
	names := make([]string, set.Count)
	for i := range names {
		names[i] = set.name(i + 1)
	}
	return names
}

// IndexOfShard returns the usual name of a safetensors shard's index, or "".
func IndexOfShard(name string) string {
	if set, ok := ParseShard(name); ok && set.Extension == SafetensorsSuffix {
		return set.Stem + IndexSuffix
	}
	return ""
}

// InPlaceOfIndex returns the first of the shards that an index's folder has under its stem, if there is one such set and
// none of the shards that the index lists. mlx-vlm long published its conversions with the original's index.
func InPlaceOfIndex(index string, listed, names []string) (shard string, stale bool) {
	sets := distinctModels(Filter(names, func(name string) bool { return IndexOfShard(name) == index }))
	if len(sets) != 1 || slices.ContainsFunc(listed, func(name string) bool { return slices.Contains(names, name) }) {
		return "", false
	}
	return sets[0], true
}

// distinctModels keeps one name, the first, of each set of shards.
func distinctModels(names []string) []string {
	seen := map[Shard]bool{}
	return Filter(slices.Sorted(slices.Values(names)), func(name string) bool {
		set, ok := ParseShard(name)
		repeated := ok && seen[set]
		if ok {
			seen[set] = true
		}
		return !repeated
	})
}

// SafetensorsModels returns the entry file of each safetensors model among
// names. The standard names win, in the order in which transformers tries them.
func SafetensorsModels(names []string) []string {
	names = Filter(names, func(name string) bool { return !strings.Contains(name, "/") })
	for _, standard := range []string{"model" + SafetensorsSuffix, "model" + IndexSuffix} {
		if slices.Contains(names, standard) {
			return []string{standard}
		}
	}
	if indexes := withSuffix(names, IndexSuffix); len(indexes) > 0 {
		return indexes
	}
	return distinctModels(withSuffix(names, SafetensorsSuffix))
}

var sidecarPattern = regexp.MustCompile(`^(imatrix|(mtp|dflash|dspark|eagle3)-)`)

// GGUFModels returns one file of each model among GGUF files, leaving out the
// projectors, draft heads and importance matrices that accompany a model.
func GGUFModels(names []string) []string {
	models := Filter(names, func(name string) bool {
		base := strings.ToLower(path.Base(name))
		return !strings.Contains(base, "mmproj") && !sidecarPattern.MatchString(base)
	})
	if len(models) == 0 {
		models = names
	}
	return distinctModels(models)
}

// IsGGUF goes by the extension.
func IsGGUF(name string) bool {
	return strings.EqualFold(path.Ext(name), ".gguf")
}

// IsCompanion reports whether a server would load the file along with safetensors weights.
func IsCompanion(name string) bool {
	return slices.Contains(Companions, path.Base(name)) || IsOtherTokenizer(name) || strings.HasSuffix(name, IndexSuffix)
}

// IsOtherTokenizer recognises the files that tokenizer.json can stand in for.
func IsOtherTokenizer(name string) bool {
	return slices.Contains([]string{
		"tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "tiktoken.model", "tekken.json", "vocab.json", "vocab.txt", "merges.txt",
	}, path.Base(name))
}

// IsWeights recognises the extensions of GGUF and safetensors.
func IsWeights(name string) bool {
	return IsGGUF(name) || strings.EqualFold(path.Ext(name), SafetensorsSuffix)
}

// IsForeignWeights recognises weights in the formats that are not read.
func IsForeignWeights(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return slices.Contains([]string{".pt", ".pth", ".ckpt", ".onnx", ".onnx_data", ".h5", ".msgpack", ".npz"}, extension) ||
		extension == ".bin" && strings.Contains(path.Base(name), "model")
}

// NoWeightsError explains why none of names can be opened.
func NoWeightsError(names []string) error {
	for _, name := range names {
		extension := path.Ext(name)
		if extension == ".pt" || extension == ".pth" || extension == ".bin" && strings.HasPrefix(name, "pytorch_model") {
			return fmt.Errorf("the only weights are PyTorch pickles (%q), which are not supported; "+
				"convert them to safetensors or GGUF", name)
		}
	}
	return errors.New("no safetensors or GGUF weights found")
}

func withSuffix(names []string, suffix string) []string {
	return Filter(names, func(name string) bool { return strings.HasSuffix(name, suffix) })
}

// Filter returns the names to keep.
func Filter(names []string, keep func(string) bool) []string {
	var kept []string
	for _, name := range names {
		if keep(name) {
			kept = append(kept, name)
		}
	}
	return kept
}

// QuoteList writes names for a message, leaving out those of a long list.
func QuoteList(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxListedNames)] {
		quoted = append(quoted, fmt.Sprintf("%.200q", name))
	}
	if more := len(names) - len(quoted); more > 0 {
		quoted = append(quoted, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(quoted, ", ")
}
