package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/integrity"
	"github.com/inferdiff/inferdiff/scenarios"
)

// mostFindings bounds what the history keeps of each severity.
const mostFindings = 50

// inspected is an inspection, and the folder that its files' names are relative to.
type inspected struct {
	history.Inspection
	folder string
}

func needsInspection(c scenarios.Case) bool {
	return slices.ContainsFunc(c.Checks, func(check scenarios.Check) bool { return oracles.NeedsInspection(check.Name) })
}

// inspectFiles reads the references' files, for their hashes, and any others that a case will ask about. Each is read once.
func (s *session) inspectFiles(ctx context.Context) (err error) {
	done := map[string]*inspected{}
	once := func(path, against string) (*inspected, error) {
		key := path + "\x00" + against
		if done[key] == nil {
			if done[key], err = inspect(ctx, path, against, s.Progress); err != nil {
				return nil, err
			}
		}
		return done[key], nil
	}
	wanted := slices.ContainsFunc(s.Cases, needsInspection)
	for _, t := range s.targets {
		path := t.given.Files
		if t.referee != nil {
			reference, against := &t.referee.Description, ""
			if path == "" || sameFile(path, reference.Path) {
				path = reference.Path
			}
			if wanted && path == reference.Path {
				against = t.given.Against
			}
			own, err := once(reference.Path, against)
			if err != nil {
				return err
			}
			if reference.Files == nil && own.Damage.Count > 0 {
				s.Progress.Println("the reference's weights are damaged, so do not trust what it lets pass: " + own.Damage.First[0].Text)
			}
			reference.Files = own.Files
		}
		if path != "" && wanted {
			if t.files, err = once(path, t.given.Against); err != nil {
				return err
			}
		}
		if t.given.ReferenceRefusal != nil && (t.files == nil || t.files.Damage.Count == 0) {
			return InputError{t.given.ReferenceRefusal}
		}
	}
	return nil
}

func inspect(ctx context.Context, path, against string, progress Progress) (*inspected, error) {
	found, err := integrity.Inspect(ctx, path, integrity.InspectOptions{
		Against: against, ModelOnly: true, Progress: func(done, total int64) { progress.Bytes("checking the weights", done, total) },
	})
	switch {
	case ctx.Err() != nil:
		return nil, errInterrupted
	case errors.Is(err, checkpoint.ErrUnavailable):
		return nil, err
	case err != nil:
		return nil, InputError{err}
	}
	record := &inspected{history.Inspection{Path: path, Original: found.Original, Verified: found.Verified()}, found.Folder}
	for _, file := range found.Files {
		if file.Weights {
			record.Files = append(record.Files, history.File{Name: file.Name, Size: file.Size, SHA256: file.SHA256})
		}
	}
	lists := map[integrity.Severity]*history.Findings{integrity.Damage: &record.Damage, integrity.Unchecked: &record.Unchecked}
	for _, f := range found.Findings {
		if list := lists[f.Severity]; list != nil {
			if list.Count++; list.Count <= mostFindings {
				list.First = append(list.First, history.Finding{File: f.File, Tensor: f.Tensor, Count: f.Count, Offset: f.Offset, Text: f.String()})
			}
		}
	}
	return record, nil
}

// of returns the inspection with what the target says that it loaded. That path is looked up, but never opened.
func (i *inspected) of(target history.Target) *history.Inspection {
	record := i.Inspection
	// The second is vLLM's.
	record.Served = cmp.Or(gjson.GetBytes(target.Settings, "model_path").Str, gjson.GetBytes(target.Settings, "root").Str)
	_, err := os.Stat(record.Served)
	switch {
	case sameFile(record.Served, i.folder) || slices.ContainsFunc(i.Files, func(file history.File) bool {
		// Ollama names its copy by its hash. If that copy is here, it could have been damaged since.
		return sameFile(record.Served, filepath.Join(i.folder, file.Name)) || err != nil && strings.HasSuffix(record.Served, "sha256-"+file.SHA256)
	}):
		record.Relation = history.SameFiles
	// A relative path starts from the server's working folder, which need not be ours.
	case err == nil && filepath.IsAbs(record.Served), i.cannotBe(record.Served):
		record.Relation = history.OtherFiles
	}
	return &record
}

// ollamaBlob matches the name that Ollama gives a file, on any system.
var ollamaBlob = regexp.MustCompile(`sha256-([0-9a-f]{64})$`)

// cannotBe reports whether a path's name alone shows it to be other weights, wherever the server is.
func (i *inspected) cannotBe(served string) bool {
	if match := ollamaBlob.FindStringSubmatch(served); match != nil {
		return !slices.ContainsFunc(i.Files, func(file history.File) bool { return file.SHA256 == match[1] })
	}
	return strings.EqualFold(filepath.Ext(served), ".gguf") &&
		!slices.ContainsFunc(i.Files, func(file history.File) bool { return filepath.Ext(file.Name) != ".safetensors" })
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
