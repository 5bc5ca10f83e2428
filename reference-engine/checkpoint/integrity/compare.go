package integrity

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/hub"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
)

// finish compares the files, now that they have been read.
func (c *comparison) finish(ctx context.Context) error {
	if c.name == "" {
		return nil
	}
	for _, other := range c.original.files {
		if other.copy != nil {
			other.hash, other.tensors = other.copy.SHA256, other.copy.listedTensors()
		}
	}
	c.pairByContent()
	c.unpairResharded()
	locator := &locator{ctx: ctx}
	for _, file := range c.checker.files {
		if other := c.pairs[file]; other != nil && file.failure == nil {
			c.compareFile(file, other, locator)
		}
	}
	c.compareResharded(locator)
	for _, file := range c.shared {
		if file.Match == matches || file.Match == sameTensors {
			file.Match = ownOriginal
			c.reportf(Unchecked, ofComparison, file.Name, "not compared, as it is the very file that %s has, or a link to it", c.name)
		}
	}
	c.reportExtra()
	c.reportMissing()
	if !slices.ContainsFunc(c.checker.files, func(file *checkedFile) bool { return file.Weights }) &&
		!slices.ContainsFunc(c.findings, func(f Finding) bool { return f.Severity == Damage }) {
		c.reportf(Unchecked, ofComparison, "", "there are no weights here")
	}
	c.reportDamagedOriginal()
	c.excuseMatches()
	return ctx.Err()
}

func (c *comparison) compareFile(file *checkedFile, other *expected, locator *locator) {
	hash, hashName := file.SHA256, "SHA-256"
	if hub.IsGitID(other.hash) {
		hash, hashName = file.gitID(other.hash), "Git id"
	}
	name := c.name
	if other.name != c.prefix+file.Name && other.name != "" {
		name = fmt.Sprintf("%.200q of %s", other.name, c.name)
	}
	switch {
	case other.copy != nil && other.copy.failure != nil:
		file.Match = noHash
		c.reportf(Unchecked, ofComparison, file.Name, "not compared, as the one in %s cannot be read: %v", c.name, other.copy.failure)
		return
	case c.published && file.hasOnlyOtherLineEnds(other):
		file.Match = differs
		c.reportf(Note, ofComparison, file.Name, "differs from %s only in its line ends, as Git on Windows writes them", name)
		return
	case other.size != nil && *other.size != file.Size:
		c.reportDifference(file, "differs from %s: it has %d bytes, not %d", name, file.Size, *other.size)
	case other.hash == "" || hash == "":
		file.Match = noHash
		c.reportf(Unchecked, ofComparison, file.Name, "has the right size, but the hub gives no hash for it; if HF_ENDPOINT is a mirror, try the hub itself")
		return
	case hash != other.hash:
		c.reportDifference(file, "differs from %s: its %s is %s, not %s", name, hashName, hash, other.hash)
	default:
		file.Match = matches
		return
	}
	file.Match = differs
	if len(other.tensors) > 0 && file.header != nil {
		pool := poolOf(other)
		same := c.compareTensors(file, pool, locator)
		if file.hasValidHeader() && c.reportAbsentTensors(file.Name, other, pool) && same {
			c.reportf(Note, ofComparison, file.Name, "every tensor matches, so the difference is in the header or the padding")
		}
	}
}

// reportDifference spares the files that differ for everyday reasons.
func (c *comparison) reportDifference(file *checkedFile, format string, args ...any) {
	severity := Damage
	switch {
	// Publishers go on revising the model card.
	case c.published && isDocumentation(file.Name):
		severity, format = Note, format+"; no server reads it"
	// Nobody asked for this comparison, and people do edit a configuration where it lies.
	case c.unasked && !file.Weights:
		severity, format = Unchecked, format+"; it was edited, or is damaged"
	}
	c.reportf(severity, ofComparison, file.Name, format, args...)
}

// reportDamagedOriginal keeps a copy from taking the blame for differing from an original that is itself broken.
func (c *comparison) reportDamagedOriginal() {
	if c.copied == nil {
		return
	}
	c.copied.checkValues()
	for _, finding := range c.copied.findings {
		if ours := c.byName[finding.File]; finding.Severity == Damage && (ours == nil || ours.Match != matches) {
			c.reportf(Note, ofComparison, "", "the original is itself damaged: %.200q: %s", finding.File, finding.Text)
			return
		}
	}
}

// gitID reads the file again, which is small. It returns "" if that fails.
func (f *checkedFile) gitID(like string) string {
	handle, err := f.open()
	if err != nil {
		return ""
	}
	defer func() { _ = handle.Close() }()
	digest := hub.NewDigest(like, f.Size)
	if _, err := io.Copy(digest, handle); err != nil {
		return ""
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// hasOnlyOtherLineEnds reports whether the file is a small one of Git's, with CRLF in place of LF.
func (f *checkedFile) hasOnlyOtherLineEnds(other *expected) bool {
	if f.Weights || !hub.IsGitID(other.hash) || other.size == nil || f.Size <= *other.size || f.Size > 2**other.size {
		return false
	}
	data, err := disk.ReadSmallFile(f.path)
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	digest := hub.NewDigest(other.hash, int64(len(data)))
	digest.Write(data)
	return err == nil && hex.EncodeToString(digest.Sum(nil)) == other.hash
}

// compareResharded compares, tensor by tensor, weights that are sharded otherwise than the original's.
func (c *comparison) compareResharded(locator *locator) {
	files, others := c.unpaired()
	pool := poolOf(others...)
	files = slices.DeleteFunc(files, func(file *checkedFile) bool {
		return !file.hasValidHeader() || file.failure != nil || len(file.header.Tensors) > 0 && !pool.hasAny(file)
	})
	// Several models can have tensors of the same names, and then nothing says which is meant.
	if len(files) == 0 || len(pool.tensors) == 0 || pool.ambiguous {
		return
	}
	for _, file := range files {
		if file.Match = differs; c.compareTensors(file, pool, locator) {
			file.Match = sameTensors
		}
	}
	for _, other := range others {
		c.taken[other] = true
		c.reportAbsentTensors("", other, pool)
	}
	// The index can only differ, and has been compared with the shards.
	for _, other := range c.original.files {
		if strings.HasSuffix(other.name, filenames.IndexSuffix) {
			c.taken[other] = true
		}
	}
	c.findings = slices.DeleteFunc(c.findings, func(f Finding) bool {
		return f.kind == ofComparison && strings.HasSuffix(f.File, filenames.IndexSuffix)
	})
	c.reportf(Note, ofComparison, "", "the weights are divided into files otherwise than in %s, so they were compared tensor by tensor", c.name)
	c.compareSettings(files, others)
}

// compareSettings is for GGUF, whose header holds the configuration and the tokenizer.
func (c *comparison) compareSettings(files []*checkedFile, others []*expected) {
	for _, file := range files {
		switch {
		case file.settings == "":
		case c.copied == nil:
			c.reportf(Unchecked, ofComparison, file.Name, "its metadata was not compared, as %s has none; compare with the original itself", c.name)
		case !slices.ContainsFunc(others, func(other *expected) bool { return other.copy.settings == file.settings }):
			file.Match = differs
			c.reportf(Damage, ofComparison, file.Name, "differs from %s in its metadata, which holds the configuration and the tokenizer", c.name)
		}
	}
}

func (c *comparison) reportExtra() {
	var others []string
	for _, file := range c.checker.files {
		switch {
		case file.Match != "" || c.pairs[file] != nil || c.coverage == partial && (!file.Weights || c.unasked):
		case file.Weights:
			file.Match = extraFile
			c.reportf(Unchecked, ofComparison, file.Name, "extra: it is not in %s, so nothing vouches for it", c.name)
		default:
			file.Match, others = extraFile, append(others, file.Name)
		}
	}
	if len(others) > 0 {
		c.reportf(Note, ofComparison, "", "%s extra to %s: %s", counted(len(others), "file"), c.name, filenames.QuoteList(others))
	}
}

// reportMissing counts as damage only what a server would miss, unless the original is a record of this very folder.
func (c *comparison) reportMissing() {
	if !c.whole && !c.withCompanions || c.coverage == partial {
		return
	}
	var hasWeights, anyPaired bool
	hasSafetensors, hasAny := map[string]bool{}, map[string]bool{} // by folder
	for _, file := range c.checker.files {
		hasWeights, anyPaired = hasWeights || file.Weights, anyPaired || file.Match != extraFile
		hasAny[path.Dir(file.Name)] = hasAny[path.Dir(file.Name)] || file.Weights
		// Mistral's own format does without the files of transformers.
		if path.Ext(file.Name) == filenames.SafetensorsSuffix && file.Match != extraFile && !strings.HasPrefix(path.Base(file.Name), "consolidated") {
			hasSafetensors[path.Dir(file.Name)] = true
		}
	}
	reported := map[string]bool{}
	for _, finding := range c.findings {
		reported[finding.File] = reported[finding.File] || finding.Severity == Damage
	}
	var unneeded []string
	for _, other := range c.original.files {
		name, within := strings.CutPrefix(other.name, c.prefix)
		isHidden := strings.HasPrefix(name, ".") || strings.Contains(name, "/.")
		// An index is needed by its shards, and a repository may have another model beside them.
		needed := filenames.IsCompanion(name) && hasSafetensors[path.Dir(name)] && (!strings.HasSuffix(name, filenames.IndexSuffix) || c.hasShardOf(name))
		needed = needed && (!filenames.IsOtherTokenizer(name) || c.byName[path.Join(path.Dir(name), "tokenizer.json")] == nil)
		// A configuration with no weights beside it is a part of a pipeline that did not arrive.
		needed = needed || path.Ext(name) == filenames.SafetensorsSuffix && !hasAny[path.Dir(name)] && c.byName[path.Join(path.Dir(name), "config.json")] != nil
		switch {
		case c.taken[other] || !within || name == "" || isHidden || reported[name] || slices.Contains(c.excluded, name):
		case !c.whole && !needed:
		case needed || c.coverage == exact && anyPaired || !hasWeights && other.isWeights():
			c.reportf(Damage, ofComparison, name, "missing, though %s has it", c.name)
		default:
			unneeded = append(unneeded, name)
		}
	}
	if len(unneeded) > 0 {
		c.reportf(Note, ofComparison, "", "%s of %s missing, which these weights do not need: %s", counted(len(unneeded), "file"), c.name, filenames.QuoteList(unneeded))
	}
}

func (c *comparison) hasShardOf(index string) bool {
	return slices.ContainsFunc(c.checker.files, func(file *checkedFile) bool { return parseNumbered(file.Name).index() == index })
}

// excuseMatches makes notes of the findings that a match explains. No match explains a NaN.
func (c *comparison) excuseMatches() {
	for i := range c.findings {
		finding := &c.findings[i]
		file := c.byName[finding.File]
		switch {
		case file == nil || file.Match != matches && file.Match != sameTensors || finding.Severity == Note:
		case finding.excusedBy == byAnyOriginal, finding.excusedBy == byPublisher && c.published:
			finding.Severity, finding.Text = Note, finding.Text+"; but the file matches the original"
		case finding.kind == ofValues:
			finding.Text += "; the original has this too"
		}
	}
}

func isDocumentation(name string) bool {
	name = strings.ToLower(path.Base(name))
	return strings.HasPrefix(name, "license") || slices.Contains([]string{".md", ".pdf", ".png", ".jpg", ".jpeg", ".gif", ".svg"}, path.Ext(name))
}
