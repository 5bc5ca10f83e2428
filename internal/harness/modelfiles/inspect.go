// Package modelfiles reads the files of a target's model, for their hashes, their damage and their chat format.
package modelfiles

import (
	"context"
	"errors"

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
	// all has the configuration and the tokenizer too.
	all []integrity.InspectedFile
	// relations is by the path that a server names.
	relations map[string]history.Relation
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
	record := &Inspected{history.Inspection{Path: path, Original: found.Original, Verified: found.Verified()}, found.Folder, found.Files, map[string]history.Relation{}}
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
