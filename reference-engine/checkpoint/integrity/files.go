package integrity

import (
	"errors"
	"fmt"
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
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/safetensors"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/scan"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

const maxFiles = 100_000

// checker has the files under inspection, and what has been found in them.
type checker struct {
	folder string
	// whole is set if the files are all that the folder holds, so that others count as missing.
	whole bool
	// withCompanions is set if the files are one model and all that is there of its configuration and tokenizer.
	withCompanions bool
	// excluded has the names of the manifest and the list of sums, if they lie among the files.
	excluded []string
	files    []*checkedFile // sorted by name
	byName   map[string]*checkedFile
	findings []Finding

	quantizations []string
}

// checkedFile is one file.
type checkedFile struct {
	InspectedFile
	path string
	// embedded is the file itself, if it is part of the program.
	embedded []byte
	// failure is why the file cannot be read.
	failure error

	// header is nil unless the file is safetensors or GGUF, and its header could be parsed.
	header *checkpoint.Header
	// floats overrides the layout of tensors whose type does not give their floats away.
	floats map[string]floats.Float
	drafts *draftLayers
	// settings is a digest of a GGUF file's metadata, or "" if that only numbers the part.
	settings string
	// result has a tally for each tensor of the header that begins within the file.
	result scan.Result
}

func (f *checkedFile) isIndex() bool { return strings.HasSuffix(f.Name, filenames.IndexSuffix) }

func (f *checkedFile) open() (disk.File, error) {
	if f.embedded != nil {
		return disk.InMemory(f.embedded), nil
	}
	handle, _, err := disk.OpenRegular(f.path)
	return handle, disk.WithoutPath(err)
}

func (s *checker) report(finding Finding) { s.findings = append(s.findings, finding) }

func (s *checker) reportf(severity Severity, kind findingKind, file, format string, args ...any) {
	s.report(Finding{Severity: severity, kind: kind, File: file, Text: fmt.Sprintf(format, args...)})
}

// newChecker lists the files that name stands for, but for those at the excluded paths.
func newChecker(name string, modelOnly bool, excluded ...string) (*checker, error) {
	s := &checker{folder: name, byName: map[string]*checkedFile{}}
	if folder, found := checkpoint.Embedded(name); found {
		file := &checkedFile{InspectedFile: InspectedFile{Name: "model" + filenames.SafetensorsSuffix, Weights: true}}
		var err error
		file.embedded, err = fs.ReadFile(folder, file.Name)
		file.Size, s.files, s.byName[file.Name] = int64(len(file.embedded)), []*checkedFile{file}, file
		return s, err
	}
	location, isFolder, err := locate(name)
	if err != nil {
		return nil, disk.InFile(name, err)
	}
	if modelOnly && isFolder {
		// A folder that has no one model is looked at whole.
		if entry, err := checkpoint.FindEntry(location); err == nil {
			location, isFolder = entry, false
		}
	}
	var names []string
	if s.folder, s.whole = location, isFolder; isFolder {
		if err := walk(location, "", map[string]bool{}, &names); err != nil {
			return nil, disk.InFile(name, err)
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
			return nil, disk.InFile(name, errors.New("neither a safetensors nor a GGUF file"))
		}
	}
	return s, nil
}

// locate returns the absolute path that a name stands for. It downloads nothing.
func locate(name string) (location string, isFolder bool, err error) {
	info, err := disk.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		id, idErr := hub.ParseID(name, disk.WithoutPath(err))
		if idErr != nil {
			return "", false, idErr
		}
		if name, err = id.CachedPath(); err != nil {
			return "", false, err
		}
		info, err = disk.Stat(name)
	}
	if err != nil && !errors.Is(err, disk.ErrBrokenLink) {
		return "", false, err
	}
	if isFolder = err == nil && info.IsDir(); isFolder && disk.Exists(filepath.Join(name, "blobs")) && disk.Exists(filepath.Join(name, "snapshots")) {
		snapshots, _ := disk.VisibleNames(filepath.Join(name, "snapshots")) // None is reported below.
		if len(snapshots) != 1 {
			return "", false, fmt.Errorf("holds a repository's whole cache, with %s; give its hub id, or a folder in %q",
				counted(len(snapshots), "snapshot"), filepath.Join(name, "snapshots"))
		}
		name = filepath.Join(name, "snapshots", snapshots[0])
	}
	location, err = filepath.Abs(name)
	return location, isFolder, err
}

// walk adds the names of the visible files below a folder. It follows links, but enters no folder twice.
func walk(root, folder string, entered map[string]bool, names *[]string) error {
	resolved, err := filepath.EvalSymlinks(filepath.Join(root, folder))
	if err != nil || entered[resolved] {
		return err
	}
	entered[resolved] = true
	entries, err := disk.VisibleNames(resolved)
	if err != nil && folder != "" {
		// It is reported as a file that cannot be read.
		entries, err, *names = nil, nil, append(*names, folder)
	}
	for _, entry := range entries {
		name := path.Join(folder, entry)
		if info, statErr := os.Stat(filepath.Join(root, name)); statErr != nil || !info.IsDir() || filenames.IsWeights(name) {
			*names = append(*names, name)
		} else if err := walk(root, name, entered, names); err != nil {
			return err
		}
		if len(*names) > maxFiles {
			return fmt.Errorf("the file count is over the limit of %d", maxFiles)
		}
	}
	return err
}

// setOf returns the files that are there of the checkpoint that the file name belongs to.
func (s *checker) setOf(name string, withCompanions bool) []string {
	names := []string{name}
	neighbours, _ := disk.VisibleNames(s.folder) // A folder may allow its files to be opened, but not listed.
	set := parseNumbered(name)
	indexName := set.index()
	switch {
	case strings.HasSuffix(name, filenames.IndexSuffix):
		indexName = name
	case indexName == "" && path.Ext(name) == filenames.SafetensorsSuffix:
		// An index can give its shards any names.
		indexName = "model" + filenames.IndexSuffix
	}
	for _, neighbour := range neighbours {
		if other := parseNumbered(neighbour); set.sameSet(other) || other.index() == name ||
			withCompanions && filenames.IsCompanion(neighbour) && !strings.HasSuffix(neighbour, filenames.IndexSuffix) && !checkpoint.HasGGUFMagic(filepath.Join(s.folder, name)) {
			names = append(names, neighbour)
		}
	}
	if indexName != "" {
		// An index that does not name this shard describes other weights.
		if index, err := safetensors.ReadIndex(filepath.Join(s.folder, indexName)); err == nil && (name == indexName || slices.Contains(index.Shards(), name)) {
			names = slices.Concat(names, index.Shards(), []string{indexName})
		} else if err != nil && indexName == set.index() {
			names = append(names, indexName)
		}
	}
	return filenames.Filter(names, func(name string) bool { return disk.Exists(filepath.Join(s.folder, name)) })
}

func (s *checker) add(name string, excluded []string) {
	file := &checkedFile{path: filepath.Join(s.folder, name)}
	file.Name, file.Weights = name, checkpoint.IsWeightFile(file.path)
	handle, size, err := disk.OpenRegular(file.path)
	if file.Size, file.failure = size, disk.WithoutPath(err); err == nil {
		_ = handle.Close()
	}
	if file.Weights || !slices.ContainsFunc(excluded, func(other string) bool { return sameFile(file.path, other) }) {
		s.files, s.byName[name] = append(s.files, file), file
	} else {
		s.excluded = append(s.excluded, name)
	}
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
