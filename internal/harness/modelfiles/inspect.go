// Package modelfiles reads the files of a target's model, for their hashes, their damage and their chat format.
package modelfiles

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
	"github.com/inferdiff/inferdiff/internal/harness/runerr"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/integrity"
)

// mostFindings bounds what the history keeps of each severity.
const mostFindings = 50

// Inspected is an inspection, and the folder that its files' names are relative to.
type Inspected struct {
	history.Inspection
	folder string
}

// Inspector reads each set of files once.
type Inspector map[[2]string]*Inspected

// Inspect hashes the weights at path and checks them for damage. against is what they should equal, or "".
func (done Inspector) Inspect(ctx context.Context, path, against string, sink progress.Sink) (_ *Inspected, err error) {
	key := [2]string{path, against}
	if done[key] == nil {
		done[key], err = inspect(ctx, path, against, sink)
	}
	return done[key], err
}

func inspect(ctx context.Context, path, against string, sink progress.Sink) (*Inspected, error) {
	found, err := integrity.Inspect(ctx, path, integrity.InspectOptions{
		Against: against, ModelOnly: true, Progress: func(done, total int64) { sink.Bytes("checking the weights", done, total) },
	})
	switch {
	case ctx.Err() != nil:
		return nil, runerr.ErrInterrupted
	case errors.Is(err, checkpoint.ErrUnavailable):
		return nil, err
	case err != nil:
		return nil, runerr.Input(err)
	}
	record := &Inspected{history.Inspection{Path: path, Original: found.Original, Verified: found.Verified()}, found.Folder}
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

// Of returns the inspection with what the target says that it loaded. That path is looked up, but never opened.
func (i *Inspected) Of(target history.Target) *history.Inspection {
	record := i.Inspection
	// The second is vLLM's.
	record.Served = cmp.Or(gjson.GetBytes(target.Settings, "model_path").Str, gjson.GetBytes(target.Settings, "root").Str)
	_, err := os.Stat(record.Served)
	switch {
	case Same(record.Served, i.folder) || slices.ContainsFunc(i.Files, func(file history.File) bool {
		// Ollama names its copy by its hash. If that copy is here, it could have been damaged since.
		return Same(record.Served, filepath.Join(i.folder, file.Name)) || err != nil && strings.HasSuffix(record.Served, "sha256-"+file.SHA256)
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
func (i *Inspected) cannotBe(served string) bool {
	if match := ollamaBlob.FindStringSubmatch(served); match != nil {
		return !slices.ContainsFunc(i.Files, func(file history.File) bool { return file.SHA256 == match[1] })
	}
	return strings.EqualFold(filepath.Ext(served), ".gguf") &&
		!slices.ContainsFunc(i.Files, func(file history.File) bool { return filepath.Ext(file.Name) != ".safetensors" })
}

// Same reports whether two paths name one file or folder.
func Same(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
