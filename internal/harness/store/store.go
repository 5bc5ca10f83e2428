// Package store writes and reads the history of a run folder. docs/formats.md describes it.
package store

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/system/output"
)

// Writer appends to a run's history. A folder has one at a time.
type Writer struct {
	Dir  string
	file *os.File
	lock *flock.Flock
}

// Create starts a run's history in the folder that MakeFolder gives for dir.
func Create(dir string, run *history.Run) (*Writer, error) {
	dir, err := MakeFolder(dir, run.Started)
	if err != nil {
		return nil, err
	}
	w, _, err := open(dir)
	if err != nil {
		return nil, err
	}
	if err = CheckFree(dir); err == nil {
		err = w.Describe(run)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Reopen goes on with a history, after its last whole line.
func Reopen(dir string) (*Writer, error) {
	w, size, err := open(dir)
	if err != nil {
		return nil, err
	}
	for block := make([]byte, 64<<10); size > 0 && err == nil; {
		block = block[:min(int64(len(block)), size)]
		_, err = w.file.ReadAt(block, size-int64(len(block)))
		end := bytes.LastIndexByte(block, '\n') + 1
		if size -= int64(len(block) - end); end > 0 {
			break
		}
	}
	if err == nil {
		err = w.file.Truncate(size)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func open(dir string) (_ *Writer, size int64, _ error) {
	path := filepath.Join(dir, historyFile)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, 0, err
	}
	w := &Writer{Dir: dir, file: file, lock: flock.New(path)}
	// Some network file systems have no locks, which is no reason not to run.
	if locked, err := w.lock.TryLock(); err == nil && !locked {
		return nil, 0, errors.Join(fmt.Errorf("another run is writing to %s", dir), w.Close())
	}
	if size, err = file.Seek(0, io.SeekEnd); err != nil {
		return nil, 0, errors.Join(err, w.Close())
	}
	return w, size, nil
}

// Describe replaces the run's description. A killed run leaves the old one or the new one.
func (w *Writer) Describe(run *history.Run) error {
	description, err := json.MarshalIndent(run, "", "  ")
	if err != nil {
		return err
	}
	return output.Replace(filepath.Join(w.Dir, runFile), append(description, '\n'))
}

// Append writes one event, unbuffered, so that a killed run loses nothing that it had seen.
func (w *Writer) Append(event history.Event) error {
	encoder := json.NewEncoder(w.file)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(event); err != nil {
		return fmt.Errorf("recording the history: %w", err)
	}
	return nil
}

// Close ends the history.
func (w *Writer) Close() error { return errors.Join(w.file.Close(), w.lock.Close()) }

// ReadRun returns the description of the run in dir.
func ReadRun(dir string) (*history.Run, error) {
	path := filepath.Join(dir, runFile)
	data, err := os.ReadFile(path)
	if err != nil && Holds(filepath.Join(dir, ReferenceFolder)) {
		return nil, fmt.Errorf("the run in %s is incomplete: it stopped before its target's turn; repeat its command with --resume", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a run folder: %w", dir, err)
	}
	run := new(history.Run)
	// Even if a field has changed type, the rest is read, the format included.
	err = json.Unmarshal(data, run)
	switch {
	case run.Format > history.Format:
		return nil, fmt.Errorf("%s: format %d is newer than this inferdiff, which reads format %d", path, run.Format, history.Format)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case run.Format < 1 || len(run.Targets) == 0 || len(run.Plan) == 0 && run.Shard == nil:
		return nil, fmt.Errorf("%s: it lacks a format, a target or a case, so it does not describe a run", path)
	}
	return run, nil
}

// ReadEvents calls visit for each event in order. A last line that a killed run left unfinished is passed over.
func ReadEvents(dir string, visit func(history.Event) error) (err error) {
	path := filepath.Join(dir, historyFile)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	for reader, number := bufio.NewReader(file), 1; ; number++ {
		line, readErr := reader.ReadBytes('\n')
		if readErr != nil && readErr != io.EOF {
			return fmt.Errorf("%s: %w", path, readErr)
		}
		var event history.Event
		switch err = json.Unmarshal(line, &event); {
		case err == nil:
			err = visit(event)
		case readErr == io.EOF || len(bytes.TrimSpace(line)) == 0:
			err = nil
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, number, err)
		}
		if readErr == io.EOF {
			return nil
		}
	}
}
