package integrity

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/packing"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/safetensors"
)

var errOtherFormat = errors.New("weights in a format other than safetensors and GGUF")

// checkStructure reads every header, and checks each file and then each set of shards.
func (s *checker) checkStructure() {
	for _, file := range s.files {
		if file.failure == nil {
			s.checkFile(file)
		}
	}
	claimed := map[string]bool{}
	for _, file := range s.files {
		if file.isIndex() && file.failure == nil {
			s.checkIndexed(file, claimed)
		}
	}
	for _, file := range s.files {
		if !claimed[file.Name] && (file.header != nil || filenames.IsWeights(file.Name)) {
			s.checkNumbered(file, claimed)
		}
	}
	// These wait until the draft layers are known.
	for _, file := range s.files {
		if file.header != nil {
			s.reportFlaws(file)
		}
	}
}

func (s *checker) checkFile(file *checkedFile) {
	if file.isIndex() || !file.Weights && !filenames.IsCompanion(file.Name) {
		return
	}
	handle, err := file.open()
	if err != nil {
		file.failure = err
		return
	}
	defer func() { _ = handle.Close() }()
	start, _ := disk.ReadStart(handle) // A failure shows again when the file is read.
	_, formatErr := checkpoint.DetectFormat(start)
	switch err = disk.FailedDownload(start); {
	case err != nil:
	case !file.Weights:
		err = checkEnd(file, handle, start)
	case filenames.IsForeignWeights(file.Name) && formatErr != nil && file.Size > 0:
		err = errOtherFormat
	default:
		var header *checkpoint.Header
		if header, err = checkpoint.ReadHeader(handle, file.Size); err == nil {
			file.settings = digestSettings(header.Metadata)
			// The tokenizer in it can take tens of megabytes.
			maps.DeleteFunc(header.Metadata, func(key string, _ any) bool { return strings.HasPrefix(key, "tokenizer.") })
			file.header, file.Tensors = header, len(header.Tensors)
		}
	}
	switch {
	case err == nil:
	case checkpoint.IsDamage(err) && !errors.Is(err, errOtherFormat):
		s.reportf(Damage, ofStructure, file.Name, "%v", err)
	default:
		s.report(Finding{Severity: Unchecked, kind: ofUnscanned, File: file.Name, Text: fmt.Sprint("unscanned: ", err), excusedBy: byAnyOriginal})
	}
}

// digestSettings leaves out what splitting or merging a model changes.
func digestSettings(metadata checkpoint.Metadata) string {
	keys := filenames.Filter(slices.Sorted(maps.Keys(metadata)), func(key string) bool { return !strings.HasPrefix(key, "split.") && key != "general.alignment" })
	if len(keys) == 0 {
		return ""
	}
	digest := sha256.New()
	for _, key := range keys {
		fmt.Fprintln(digest, key, metadata[key])
	}
	return string(digest.Sum(nil))
}

// checkEnd notices a JSON file that was cut. It does not parse it, since Python writes numbers such as Infinity.
func checkEnd(file *checkedFile, handle disk.File, start []byte) error {
	if path.Ext(file.Name) != ".json" {
		return nil
	}
	if first, size := utf8.DecodeRune(start); first == utf8.RuneError && size == 1 {
		return errors.New("the file is not UTF-8, which servers need: it is corrupt, or was saved as UTF-16")
	}
	end := make([]byte, min(file.Size, disk.SniffBytes))
	if n, _ := handle.ReadAt(end, file.Size-int64(len(end))); n == len(end) && !bytes.HasSuffix(bytes.TrimSpace(end), []byte("}")) {
		return fmt.Errorf("the file is truncated or corrupt: after %s, its JSON has not ended", counted(file.Size, "byte"))
	}
	return nil
}

func (s *checker) reportFlaws(file *checkedFile) {
	header := file.header
	for _, flaw := range header.Flaws {
		text := flaw.Err.Error()
		if layer := file.layerOf(flaw.Tensor); layer != "" {
			text += " (" + layer + ")"
		}
		s.report(Finding{Severity: Damage, kind: ofStructure, File: file.Name, Tensor: flaw.Tensor, Offset: flaw.Offset, Text: text})
	}
	if header.Format == checkpoint.GGUF && len(header.Flaws) == 0 {
		s.reportSurplus(file)
	}
	byType := map[string][]string{}
	for _, tensor := range header.Unknown {
		byType[tensor.TypeName] = append(byType[tensor.TypeName], tensor.Name)
	}
	for _, typeName := range slices.Sorted(maps.Keys(byType)) {
		s.reportUnscanned(file, byType[typeName], "of the unknown "+typeName)
	}
}

// reportSurplus reports the first bytes of a GGUF file that are neither a tensor nor padding. A changed count, shape or type
// in the header leaves them, and so does a badly resumed download.
func (s *checker) reportSurplus(file *checkedFile) {
	header := file.header
	finding := Finding{Severity: Damage, kind: ofStructure, File: file.Name, Offset: header.DataStart, excusedBy: byAnyOriginal}
	for i, tensor := range header.Tensors {
		if finding.Count = tensor.Offset - finding.Offset; finding.Count >= header.Alignment {
			finding.Tensor = tensor.Name
			finding.Text = fmt.Sprintf("%d bytes from byte %d belong to no tensor, before %s", finding.Count, finding.Offset, file.describe(&header.Tensors[i]))
			s.report(finding)
			return
		}
		finding.Offset = tensor.End()
	}
	if finding.Count = file.Size - finding.Offset; finding.Count >= header.Alignment {
		finding.Text = fmt.Sprintf("the file is too long: %d bytes follow all that its header describes, from byte %d", finding.Count, finding.Offset)
		s.report(finding)
	}
}

func (s *checker) reportUnscanned(file *checkedFile, tensors []string, what string) {
	s.report(Finding{
		Severity: Unchecked, kind: ofUnscanned, File: file.Name, Tensor: tensors[0], Count: int64(len(tensors)), excusedBy: byAnyOriginal,
		Text: fmt.Sprintf("unscanned: %s %s, starting with %.200q", counted(len(tensors), "tensor"), what, tensors[0]),
	})
}

// checkIndexed compares shards with their index, and claims them.
func (s *checker) checkIndexed(indexFile *checkedFile, claimed map[string]bool) {
	index, err := safetensors.ReadIndex(indexFile.path)
	if err != nil {
		s.reportf(Damage, ofStructure, indexFile.Name, "%v", errors.Unwrap(err))
		return
	}
	folder, indexName := path.Split(indexFile.Name)
	assigned := map[string][]string{}
	for tensor, shard := range index {
		assigned[folder+shard] = append(assigned[folder+shard], tensor)
	}
	names := slices.Sorted(maps.Keys(assigned))
	// Converters copy the index of the model that they started from.
	if single := s.byName[strings.TrimSuffix(indexFile.Name, filenames.IndexSuffix)+filenames.SafetensorsSuffix]; single != nil &&
		!slices.ContainsFunc(names, func(name string) bool { return s.byName[name] != nil }) {
		s.reportf(Note, ofStructure, indexFile.Name, "none of its shards is here, so it seems left over, and %q is the model; remove it if a server asks for them", path.Base(single.Name))
		return
	}
	var shards []*checkedFile
	for _, name := range names {
		shard := s.byName[name]
		if shards, claimed[name] = append(shards, shard), true; shard == nil {
			s.reportf(Damage, ofStructure, name, "missing, though %q puts %s in it", indexName, counted(len(assigned[name]), "tensor"))
		} else if shard.hasValidHeader() {
			s.checkAssigned(shard, assigned[name], indexName)
		}
	}
	for _, file := range s.files {
		if match := numberedPattern.FindStringSubmatch(file.Name); match != nil && (numbered{prefix: match[1], suffix: match[3]}).index() == indexFile.Name && assigned[file.Name] == nil {
			claimed[file.Name] = true
			s.report(Finding{
				Severity: Damage, kind: ofStructure, File: file.Name, excusedBy: byPublisher,
				Text: fmt.Sprintf("a shard that is extra to %q; a server that loads every shard would mix it in", indexName),
			})
		}
	}
	s.checkModel(shards)
}

// hasValidHeader reports whether the file is there, with all of its header.
func (f *checkedFile) hasValidHeader() bool {
	return f != nil && f.header != nil && len(f.header.Flaws) == 0
}

// checkAssigned allows, as transformers does, that a shard holds more than the index lists.
func (s *checker) checkAssigned(shard *checkedFile, assigned []string, indexName string) {
	held := map[string]bool{}
	for _, tensor := range shard.header.Tensors {
		held[tensor.Name] = true
	}
	if absent := filenames.Filter(assigned, func(name string) bool { return !held[name] }); len(absent) > 0 {
		first := slices.Min(absent)
		s.report(Finding{
			Severity: Damage, kind: ofStructure, File: shard.Name, Tensor: first, Count: int64(len(absent)),
			Text: fmt.Sprintf("lacks %s that %q puts in it, starting with %.200q", counted(len(absent), "tensor"), indexName, first),
		})
	}
}

// checkNumbered checks the set that a file belongs to by its name, which may be the file alone, and claims it.
func (s *checker) checkNumbered(file *checkedFile, claimed map[string]bool) {
	set := parseNumbered(file.Name)
	if set.count > checkpoint.MaxShards {
		s.reportf(Damage, ofStructure, file.Name, "shard count %d is over the limit of %d", set.count, checkpoint.MaxShards)
		return
	}
	var shards []*checkedFile
	var headers []*checkpoint.Header
	names, first := s.shardsWith(file.Name, set)
	for i, name := range names {
		shard := s.byName[name]
		if shards, claimed[name] = append(shards, shard), true; shard == nil {
			s.reportf(Damage, ofStructure, name, "missing, though it is shard %d of %d", first+i, set.count)
		} else if shard.hasValidHeader() {
			headers = append(headers, shard.header)
		}
	}
	if len(headers) == len(shards) && headers[0].Format == checkpoint.GGUF {
		if part, err := checkpoint.CheckSplit(headers); err != nil {
			s.reportf(Damage, ofStructure, shards[part].Name, "%v", err)
		}
	}
	if index := set.index(); index != "" && !disk.Exists(filepath.Join(s.folder, index)) {
		s.reportf(Note, ofStructure, index, "absent, and transformers needs it to load the shards")
	}
	s.checkModel(shards)
}

// checkModel looks at the tensors of one model together. A shard that is missing is nil.
func (s *checker) checkModel(shards []*checkedFile) {
	m := model{complete: !slices.ContainsFunc(shards, func(shard *checkedFile) bool { return !shard.hasValidHeader() }), byName: map[string]tensorInFile{}}
	if m.files = slices.DeleteFunc(shards, func(shard *checkedFile) bool { return shard == nil || shard.header == nil }); len(m.files) == 0 {
		return
	}
	if first := m.files[0]; first.header.Format == checkpoint.Safetensors && first.path != "" {
		readFile := func(name string) []byte {
			content, _ := disk.ReadText(filepath.Join(filepath.Dir(first.path), name)) // Any fault in it is reported by itself.
			return content
		}
		m.config = readFile("config.json")
		if method := packing.ReadMethod(readFile); method != nil && method.Name != "" && !slices.Contains(s.quantizations, method.Name) {
			s.quantizations = append(s.quantizations, method.Name)
		}
	}
	drafts := m.findDrafts()
	for _, file := range m.files {
		file.drafts = drafts
		for i := range file.header.Tensors {
			tensor := &file.header.Tensors[i]
			if earlier, seen := m.byName[tensor.Name]; seen {
				s.report(Finding{
					Severity: Damage, kind: ofStructure, File: file.Name, Tensor: tensor.Name, Offset: tensor.Offset, excusedBy: byPublisher,
					Text: fmt.Sprintf("%s appears twice, here and in %q", file.describe(tensor), earlier.file.Name),
				})
			}
			m.byName[tensor.Name] = tensorInFile{tensor, file}
		}
	}
	if m.files[0].header.Format == checkpoint.Safetensors {
		s.checkScales(m)
	}
}

// model is the readable shards of one checkpoint.
type model struct {
	files []*checkedFile
	// complete is set if no tensor can be hidden in a shard that is missing or broken.
	complete bool
	byName   map[string]tensorInFile
	config   []byte
}

type tensorInFile struct {
	*checkpoint.Tensor
	file *checkedFile
}

// reportFailure is for a file that cannot be read.
func (s *checker) reportFailure(file *checkedFile) {
	switch {
	case errors.Is(file.failure, disk.ErrBrokenLink):
		s.reportf(Damage, ofStructure, file.Name, "%v", file.failure)
	case isDirectory(file.path):
		s.reportf(Unchecked, ofUnscanned, file.Name, "a folder whose files could not be checked")
	case !file.Weights && !filenames.IsCompanion(file.Name):
		s.reportf(Note, ofUnscanned, file.Name, "cannot be read: %v", file.failure)
	default:
		s.reportf(Unchecked, ofUnscanned, file.Name, "cannot be read: %v", file.failure)
	}
}
