package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/gguf"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/hub"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/safetensors"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/scan"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

const maxSurveyedFiles = 100_000

// survey is the files under inspection, and what has been found in them.
type survey struct {
	folder string
	// whole is set if the files are all that the folder holds, so that others count as missing.
	whole bool
	// withCompanions is set if the files are one model and all that is there of its configuration and tokenizer.
	withCompanions bool
	// excluded has the names of the manifest and the list of sums, if they lie among the files.
	excluded []string
	files    []*surveyed // sorted by name
	byName   map[string]*surveyed
	findings []Finding
}

// surveyed is one file.
type surveyed struct {
	InspectedFile
	path string
	// embedded is the file itself, if it is part of the program.
	embedded []byte
	// failure is why the file cannot be read.
	failure error

	// header is nil unless the file is safetensors or GGUF, and its header could be parsed. Its handle is closed.
	header *weightFile
	// floats overrides the layout of tensors whose type does not give their floats away.
	floats map[string]floats.Float
	drafts *draftLayers
	// settings is a digest of a GGUF file's metadata, or "" if that only numbers the part.
	settings string
	// result has a tally for each tensor of the header that begins within the file.
	result scan.Result
}

func (f *surveyed) isIndex() bool { return strings.HasSuffix(f.Name, indexSuffix) }

func (f *surveyed) open() (fileHandle, error) {
	if f.embedded != nil {
		return inMemory{bytes.NewReader(f.embedded)}, nil
	}
	handle, _, err := openRegular(f.path)
	return handle, withoutPath(err)
}

func (s *survey) report(finding Finding) { s.findings = append(s.findings, finding) }

func (s *survey) reportf(severity Severity, kind findingKind, file, format string, args ...any) {
	s.report(Finding{Severity: severity, kind: kind, File: file, Text: fmt.Sprintf(format, args...)})
}

// newSurvey lists the files that name stands for, but for those at the excluded paths.
func newSurvey(name string, modelOnly bool, excluded ...string) (*survey, error) {
	s := &survey{folder: name, byName: map[string]*surveyed{}}
	if folder, found := findEmbedded(name); found {
		file := &surveyed{InspectedFile: InspectedFile{Name: "model" + safetensorsSuffix, Weights: true}}
		var err error
		file.embedded, err = fs.ReadFile(folder, file.Name)
		file.Size, s.files, s.byName[file.Name] = int64(len(file.embedded)), []*surveyed{file}, file
		return s, err
	}
	location, isFolder, err := locate(name)
	if err != nil {
		return nil, inFile(name, err)
	}
	if modelOnly && isFolder {
		// A folder that has no one model is looked at whole.
		if entry, err := findEntry(location); err == nil {
			location, isFolder = entry, false
		}
	}
	var names []string
	if s.folder, s.whole = location, isFolder; isFolder {
		if err := walk(location, "", map[string]bool{}, &names); err != nil {
			return nil, inFile(name, err)
		}
	} else {
		s.folder = filepath.Dir(location)
		names, s.withCompanions = s.setOf(filepath.Base(location), modelOnly), modelOnly
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		s.add(name, excluded)
	}
	if named := s.byName[filepath.Base(location)]; !isFolder && named != nil && !named.Weights && !named.isIndex() {
		// A blob is told by its content, which may be the very thing that is damaged.
		if named.Weights = true; path.Ext(named.Name) != "" {
			return nil, inFile(name, errors.New("neither a safetensors nor a GGUF file"))
		}
	}
	return s, nil
}

// locate returns the absolute path that a name stands for. It downloads nothing.
func locate(name string) (location string, isFolder bool, err error) {
	info, err := stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		if name, err = cachedPath(name, withoutPath(err)); err != nil {
			return "", false, err
		}
		info, err = stat(name)
	}
	if err != nil && !errors.Is(err, errBrokenLink) {
		return "", false, err
	}
	if isFolder = err == nil && info.IsDir(); isFolder && exists(filepath.Join(name, "blobs")) && exists(filepath.Join(name, "snapshots")) {
		snapshots, _ := visibleNames(filepath.Join(name, "snapshots")) // None is reported below.
		if len(snapshots) != 1 {
			return "", false, fmt.Errorf("holds a repository's whole cache, with %s; give its hub id, or a folder in %q",
				counted(len(snapshots), "snapshot"), filepath.Join(name, "snapshots"))
		}
		name = filepath.Join(name, "snapshots", snapshots[0])
	}
	location, err = filepath.Abs(name)
	return location, isFolder, err
}

// cachedPath finds a hub id in the cache, however incomplete its files are.
func cachedPath(name string, missing error) (string, error) {
	id, err := parseHubID(name, missing)
	if err != nil {
		return "", err
	}
	settings, err := hub.SettingsFromEnvironment()
	if err != nil {
		return "", err
	}
	snapshot, err := hub.NewClient(settings).Cached(id.repository, id.revision)
	if err != nil {
		return "", fmt.Errorf("no such local path, and %w", err)
	}
	if id.file == "" && id.quantization == "" {
		return snapshot.Path(""), nil
	}
	entry, err := id.choose(snapshot.Names())
	if err == nil && !exists(snapshot.Path(entry)) {
		err = fmt.Errorf("%q is not in the cache", entry)
	}
	return snapshot.Path(entry), err
}

// walk adds the names of the visible files below a folder. It follows links, but enters no folder twice.
func walk(root, folder string, entered map[string]bool, names *[]string) error {
	resolved, err := filepath.EvalSymlinks(filepath.Join(root, folder))
	if err != nil || entered[resolved] {
		return err
	}
	entered[resolved] = true
	entries, err := visibleNames(resolved)
	if err != nil && folder != "" {
		// It is reported as a file that cannot be read.
		entries, err, *names = nil, nil, append(*names, folder)
	}
	for _, entry := range entries {
		name := path.Join(folder, entry)
		if info, statErr := os.Stat(filepath.Join(root, name)); statErr != nil || !info.IsDir() || hasWeightsExtension(name) {
			*names = append(*names, name)
		} else if err := walk(root, name, entered, names); err != nil {
			return err
		}
		if len(*names) > maxSurveyedFiles {
			return fmt.Errorf("the file count is over the limit of %d", maxSurveyedFiles)
		}
	}
	return err
}

// setOf returns the files that are there of the checkpoint that the file name belongs to.
func (s *survey) setOf(name string, withCompanions bool) []string {
	names := []string{name}
	neighbours, _ := visibleNames(s.folder) // A folder may allow its files to be opened, but not listed.
	set := parseNumbered(name)
	indexName := set.index()
	switch {
	case strings.HasSuffix(name, indexSuffix):
		indexName = name
	case indexName == "" && path.Ext(name) == safetensorsSuffix:
		// An index can give its shards any names.
		indexName = "model" + indexSuffix
	}
	for _, neighbour := range neighbours {
		if other := parseNumbered(neighbour); set.sameSet(other) || other.index() == name ||
			withCompanions && isCompanion(neighbour) && !strings.HasSuffix(neighbour, indexSuffix) && !hasGGUFMagic(filepath.Join(s.folder, name)) {
			names = append(names, neighbour)
		}
	}
	if indexName != "" {
		// An index that does not name this shard describes other weights.
		if index, err := readIndex(filepath.Join(s.folder, indexName)); err == nil && (name == indexName || slices.Contains(index.Shards(), name)) {
			names = slices.Concat(names, index.Shards(), []string{indexName})
		} else if err != nil && indexName == set.index() {
			names = append(names, indexName)
		}
	}
	return filter(names, func(name string) bool { return exists(filepath.Join(s.folder, name)) })
}

func (s *survey) add(name string, excluded []string) {
	file := &surveyed{path: filepath.Join(s.folder, name)}
	file.Name, file.Weights = name, isWeightFile(file.path)
	handle, size, err := openRegular(file.path)
	if file.Size, file.failure = size, withoutPath(err); err == nil {
		_ = handle.Close()
	}
	if file.Weights || !slices.ContainsFunc(excluded, func(other string) bool { return sameFile(file.path, other) }) {
		s.files, s.byName[name] = append(s.files, file), file
	} else {
		s.excluded = append(s.excluded, name)
	}
}

// isWeightFile goes by the name, or else by the content.
func isWeightFile(path string) bool {
	if name := filepath.Base(path); hasWeightsExtension(name) || isForeignWeights(name) {
		return true
	}
	start := peek(path)
	// Safetensors has no magic number, but the upper half of its header's length is zero.
	return bytes.HasPrefix(start, []byte(gguf.Magic)) || safetensors.Recognize(start) && bytes.Equal(start[4:8], make([]byte, 4))
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
