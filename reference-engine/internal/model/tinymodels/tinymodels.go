// Package tinymodels finds, for specs, the random models that tools/expected has made.
package tinymodels

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// Path returns the path of weights that are named as "qwen3/model.gguf".
func Path(weights string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "testdata", "tiny", weights)
}

// All names every copy of every model.
func All() []string {
	return slices.DeleteFunc(matching("*/*"), func(name string) bool { return strings.HasPrefix(path.Base(name), "expected") })
}

// Unusual names the folder of each model that is more than Llama with other settings.
func Unusual() []string {
	return slices.DeleteFunc(matching("*/safetensors"), llamaLike.MatchString)
}

var llamaLike = regexp.MustCompile(`^(llama3?|qwen[23]|granite4?|smollm3|mi(ni)?stral3?)(-linear|-nope)?/`)

// Expected returns the path of the logprobs of some weights. A quantized copy has its own.
func Expected(weights string) string {
	if own := matching(path.Dir(weights) + "/expected-" + path.Base(weights) + ".safetensors"); own != nil {
		return Path(own[0])
	}
	return Path(path.Dir(weights) + "/expected.safetensors")
}

func matching(pattern string) []string {
	names, _ := fs.Glob(os.DirFS(Path("")), pattern) // only a bad pattern fails
	return names
}
