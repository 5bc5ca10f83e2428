package bisect

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"
)

const (
	// format is the version of a search's folder.
	format         = 1
	journalFile    = "trials.jsonl"
	conclusionFile = "conclusion.json"
	defaultParent  = "inferdiff-runs"
)

var trialFolder = regexp.MustCompile(`^\d{3,}-`)

// heading is the journal's first line. Search is a digest of all that decides which trials are made, and how.
type heading struct {
	Format int    `json:"format"`
	Search string `json:"search"`
}

// journal has a line for each finished trial.
type journal struct {
	dir  string
	file *os.File
	lock *flock.Flock
	past []trial
}

func digest(settings any) string {
	data, _ := json.Marshal(settings) // It is plain data.
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// defaultFolder is the same for the same search until that has ended, so that repeating a command resumes it.
func defaultFolder(search string) string {
	first := filepath.Join(defaultParent, "bisect-"+search[:8])
	for dir, n := first, 2; ; dir, n = fmt.Sprintf("%s-%d", first, n), n+1 {
		if _, err := os.Stat(filepath.Join(dir, conclusionFile)); err != nil {
			return dir
		}
	}
}

func openJournal(dir, search string) (_ *journal, err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, journalFile)
	if err := CheckFolder(dir); err != nil {
		return nil, err
	}
	j := &journal{dir: dir, lock: flock.New(filepath.Join(dir, ".lock"))}
	if locked, err := j.lock.TryLock(); err == nil && !locked {
		return nil, fmt.Errorf("another bisect is using %s", dir)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, j.lock.Close())
		}
	}()
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// A kill may have left half a line.
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	if err := j.read(path, data, search); err != nil {
		return nil, err
	}
	if j.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		return nil, err
	}
	if len(j.past) == 0 {
		return j, errors.Join(j.file.Truncate(0), j.append(heading{format, search}))
	}
	return j, j.file.Truncate(int64(len(data)))
}

// CheckFolder refuses a folder in which a search would replace what no search wrote.
func CheckFolder(dir string) error {
	// A kill may have left any part of the heading, and forget leaves none.
	const opening = `{"format":`
	data, err := os.ReadFile(filepath.Join(dir, journalFile))
	if start := string(data[:min(len(data), len(opening))]); err == nil && strings.HasPrefix(opening, start) {
		return nil
	}
	entries, _ := os.ReadDir(dir) // It may be yet to be made.
	for _, entry := range entries {
		if name := entry.Name(); name == journalFile || name == conclusionFile || trialFolder.MatchString(name) {
			return fmt.Errorf("%s is not from a search, and would be replaced; name another folder", filepath.Join(dir, name))
		}
	}
	return nil
}

func (j *journal) read(path string, data []byte, search string) error {
	var head heading
	number := 0
	for line := range bytes.Lines(data) {
		into := any(&head)
		if number++; number > 1 {
			j.past = append(j.past, trial{})
			into = &j.past[len(j.past)-1]
		}
		if err := json.Unmarshal(line, into); err != nil {
			return fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	if len(j.past) > 0 && head != (heading{format, search}) {
		return fmt.Errorf("%s holds a search with other revisions, commands, scenarios or flags; name another folder, or remove that one", j.dir)
	}
	return nil
}

func (j *journal) append(line any) error { return json.NewEncoder(j.file).Encode(line) }

// forget drops the trials, and keeps their logs.
func (j *journal) forget() error { return j.file.Truncate(0) }

func (j *journal) conclude(c *Conclusion) error {
	data, err := json.MarshalIndent(c, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(j.dir, conclusionFile), append(data, '\n'), 0o666)
}

func (j *journal) close() error { return errors.Join(j.file.Close(), j.lock.Close()) }
