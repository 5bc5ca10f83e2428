package hub

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/safetensors"
)

// gather calls obtain for each file of a snapshot that the engine needs, small
// files first, and returns the path to open.
func (id ID) gather(snapshot *Snapshot, obtain func(name string) error) (string, error) {
	obtainAll := func(names []string) error {
		missing := filenames.Filter(names, func(name string) bool {
			_, listed := snapshot.Files[name]
			return !listed
		})
		if len(missing) > 0 {
			return fmt.Errorf("missing %s", filenames.QuoteList(missing))
		}
		for _, name := range names {
			if err := obtain(name); err != nil {
				return fmt.Errorf("%q: %w", name, err)
			}
		}
		return nil
	}

	entry, err := id.choose(snapshot.Names())
	if err != nil {
		return "", err
	}
	weights := filenames.Shards(entry)
	if filenames.IsGGUF(entry) {
		return snapshot.Path(weights[0]), obtainAll(weights)
	}
	if err := obtainAll(companions(snapshot)); err != nil {
		return "", err
	}
	if strings.HasSuffix(entry, filenames.IndexSuffix) {
		if err := obtainAll([]string{entry}); err != nil {
			return "", err
		}
		index, err := safetensors.ReadIndex(snapshot.Path(entry))
		if err != nil {
			return "", err
		}
		weights = index.Shards()
		if shard, stale := filenames.InPlaceOfIndex(entry, weights, snapshot.Names()); stale {
			weights = filenames.Shards(shard)
		}
	}
	return snapshot.Path(""), obtainAll(weights)
}

// companions returns the configuration, tokenizer and template files that go
// with safetensors weights.
func companions(snapshot *Snapshot) []string {
	names := filenames.Filter(snapshot.Names(), func(name string) bool {
		return slices.Contains(filenames.Companions, name) || path.Dir(name) == "additional_chat_templates" && path.Ext(name) == ".jinja"
	})
	if !snapshot.Listed {
		// Nothing says what the repository holds, so ask for what every model has.
		names = append(names, "config.json", "tokenizer.json", "tokenizer_config.json")
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// choose returns a file of the model that the id picks among a repository's.
func (id ID) choose(names []string) (string, error) {
	models := filenames.GGUFModels(filenames.Filter(names, filenames.IsGGUF))
	switch {
	case id.file != "" && slices.Contains(names, id.file):
		return id.file, nil
	case (id.file != "" || id.quantization != "") && len(models) == 0:
		return "", errors.New("the repository has no GGUF files")
	case id.file != "":
		return "", fmt.Errorf("no file is named %q; the GGUF files are %s", id.file, filenames.QuoteList(models))
	case id.quantization != "":
		matching := withQuantization(models, id.quantization)
		if len(matching) == 0 {
			return "", fmt.Errorf("no file has the quantization %q; the GGUF files are %s", id.quantization, filenames.QuoteList(models))
		}
		models = matching
	case len(filenames.SafetensorsModels(names)) > 1:
		return "", fmt.Errorf("the repository has several safetensors models (%s); download one and give its path",
			filenames.QuoteList(filenames.SafetensorsModels(names)))
	case len(filenames.SafetensorsModels(names)) == 1:
		return filenames.SafetensorsModels(names)[0], nil
	}
	switch len(models) {
	case 0:
		return "", filenames.NoWeightsError(names)
	case 1:
		return models[0], nil
	}
	return "", fmt.Errorf("%d GGUF models to choose from, with %[2]s/%[3]s/FILE or %[2]s/%[3]s:QUANTIZATION: %[4]s",
		len(models), id.repository.Owner, id.repository.Name, filenames.QuoteList(models))
}

// withQuantization matches whole words, so that F16 is not BF16 and Q4_K is
// not Q4_K_M.
func withQuantization(names []string, quantization string) []string {
	pattern := regexp.MustCompile(`(?i)(^|[-._/])` + regexp.QuoteMeta(quantization) + `[-./]`)
	return filenames.Filter(names, pattern.MatchString)
}
