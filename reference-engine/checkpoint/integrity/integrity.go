// Package integrity checks a checkpoint's files for damage, and compares them with an original.
package integrity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/internal/system/output"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
)

// InspectOptions adjust Inspect. The zero value is fine.
type InspectOptions struct {
	// Against is what the files should equal: a hub id, a folder, a weight file, a manifest or a list of sha256sum.
	// Without it, files in the caches of Hugging Face and Ollama are compared with the hashes that they are named by.
	Against string
	// Manifest is the path of a manifest to write.
	Manifest string
	// ModelOnly limits a folder to the model that Open would read, and its configuration and tokenizer.
	ModelOnly bool
	// Jobs is the number of files that are read at once. 0 is one for each core, up to 8.
	Jobs int
	// Restart reads everything, even if an interrupted inspection has read some of it.
	Restart bool
	// Progress, which may be nil, is told the bytes read so far, by one goroutine at a time.
	Progress func(done, total int64)
}

// Inspection is what Inspect found.
type Inspection struct {
	// Folder is absolute, or the name of an embedded model. The files' names are relative to it.
	Folder string
	// Original says what the files were compared with, or is "".
	Original string
	// Quantizations are the methods that the folders of safetensors declare, such as "FP8".
	Quantizations []string
	Files         []InspectedFile
	// Findings are ordered by severity, and then by file.
	Findings []Finding
	// Resumed is the number of bytes that an interrupted inspection had already read.
	Resumed int64
	// ManifestKept is set if an older manifest was left as it was, because the files are damaged.
	ManifestKept bool
}

// InspectedFile is one file that is there.
type InspectedFile struct {
	Name string // slash-separated
	Size int64
	// SHA256 is in lower-case hexadecimal, or "" if the file could not be read.
	SHA256 string
	// Weights is set for weights in any format, readable or not.
	Weights bool
	Tensors int
	// Content is "damaged", "unscanned" or "in doubt", or else "sound" for weights. It is kept apart from Match,
	// since a sound file can be the wrong one.
	Content string
	// Match is "matches", "same tensors", "differs", "no hash", "same file" or "extra", or "" if the file was not compared.
	Match string
}

const (
	matches = "matches"
	// sameTensors is for weights that are divided into files in another way.
	sameTensors = "same tensors"
	differs     = "differs"
	noHash      = "no hash"
	extraFile   = "extra"
	// ownOriginal is for a file that the original only links to, or the other way round.
	ownOriginal = "same file"
)

// Severity is what a finding means for the checkpoint.
type Severity string

// The severities, gravest first.
const (
	Damage Severity = "damage"
	// Unchecked is for what could not be scanned or compared, or can be told from damage only by a comparison.
	Unchecked Severity = "unchecked"
	Note      Severity = "note"
)

// findingKind is the check that made a finding.
type findingKind uint8

const (
	ofStructure findingKind = iota
	ofValues
	ofUnscanned
	ofComparison
)

// Finding is one thing to know about a checkpoint.
type Finding struct {
	Severity Severity
	// File is "" if the finding is about no one file, and Tensor likewise.
	File, Tensor string
	// Count and Offset, where they are not 0, are how many values or bytes are affected, and where the first lies in File.
	Count, Offset int64
	// Text has all of the above but the file, and the tensor's layer. Names in it are quoted.
	Text string

	kind      findingKind
	excusedBy excuse
}

// excuse is the least that a file must match for a finding to be a mere note.
type excuse uint8

const (
	byNothing excuse = iota
	byPublisher
	byAnyOriginal
)

func (f Finding) String() string {
	if f.File == "" {
		return f.Text
	}
	return f.File + ": " + f.Text
}

// Has reports whether there is a finding of the given severity.
func (i *Inspection) Has(severity Severity) bool {
	return slices.ContainsFunc(i.Findings, func(f Finding) bool { return f.Severity == severity })
}

// Verified reports whether all the weights are known to equal the original, and nothing is damaged.
func (i *Inspection) Verified() bool {
	return !i.Has(Damage) && !i.Has(Unchecked) && !slices.ContainsFunc(i.Files, func(f InspectedFile) bool {
		return f.Weights && f.Match != matches && f.Match != sameTensors
	})
}

// Inspect checks the structure and the values of a checkpoint of any architecture, in one pass over its files.
// The path is a folder, a file that stands for its set of shards, a hub id that is in the cache, or a name that was given
// to Embed. Damage is never an error: errors are for bad arguments, for a context that has ended, and for ErrUnavailable.
func Inspect(ctx context.Context, path string, options InspectOptions) (*Inspection, error) {
	s, err := newChecker(path, options.ModelOnly, options.Against, options.Manifest)
	if err != nil {
		return nil, err
	}
	if options.Against == "" && !slices.ContainsFunc(s.files, func(f *checkedFile) bool { return f.Weights || f.isIndex() }) {
		return nil, disk.InFile(path, errors.New("no safetensors or GGUF weights found"))
	}
	// Whatever can go wrong with the arguments does so before the long part.
	if err := checkManifestPath(options.Manifest, options.Against); err != nil {
		return nil, err
	}
	c, err := s.prepareComparison(ctx, options.Against)
	if err != nil {
		return nil, err
	}
	s.checkStructure()

	inspection := &Inspection{Folder: s.folder, Quantizations: s.quantizations}
	if inspection.Resumed, err = readAll(ctx, append(c.originalsToRead(), s.files...), options); err != nil {
		return nil, err
	}
	s.checkValues()
	if err := c.finish(ctx); err != nil {
		return nil, err
	}

	inspection.Original = c.name
	inspection.Files, inspection.Findings = s.conclude()
	// The older manifest may be the only record of what the files held.
	if inspection.ManifestKept = inspection.Has(Damage) && output.Replaces(options.Manifest); options.Manifest != "" && !inspection.ManifestKept {
		if err := s.writeManifest(options.Manifest); err != nil {
			return nil, err
		}
	}
	return inspection, nil
}

// conclude orders the findings, and describes each file by its gravest.
func (s *checker) conclude() (files []InspectedFile, findings []Finding) {
	order := []Severity{Damage, Unchecked, Note}
	slices.SortStableFunc(s.findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.Severity), slices.Index(order, b.Severity)), cmp.Compare(a.File, b.File))
	})
	for _, finding := range s.findings {
		switch file := s.byName[finding.File]; {
		case file == nil || file.Content != "" || finding.kind == ofComparison:
		case finding.Severity == Damage:
			file.Content = "damaged"
		case finding.kind == ofUnscanned:
			file.Content = "unscanned"
		case finding.Severity == Unchecked:
			file.Content = "in doubt"
		}
	}
	for _, file := range s.files {
		if file.Weights && file.Content == "" {
			file.Content = "sound"
		}
		files = append(files, file.InspectedFile)
	}
	return files, s.findings
}

// counted writes a number with its noun, whose plural ends in s.
func counted[T int | int64](count T, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
