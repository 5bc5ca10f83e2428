package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	runFile       = "run.json"
	historyFile   = "history.jsonl"
	resultsFile   = "results.json"
	logFolder     = "logs"
	requestFolder = "requests"
	// ReferenceFolder has the run of a launched reference that goes first.
	ReferenceFolder = "reference"
	// DefaultParent holds the run folders that the user did not name.
	DefaultParent = "inferdiff-runs"
)

var runFiles = regexp.MustCompile(`^(reference$|(reference/)?(run\.json|history\.jsonl|results\.json|requests(/\d+\.json)?|logs(/.+\.\d+\.log)?)$)`)

// IsRunFile reports whether a run may write this slash-separated name within its folder.
func IsRunFile(name string) bool { return runFiles.MatchString(name) }

// CheckFree returns an error if a new run could not go into dir without losing something. Other files may lie there.
func CheckFree(dir string) error {
	for _, folder := range []string{dir, filepath.Join(dir, logFolder), filepath.Join(dir, requestFolder)} {
		if info, err := os.Stat(folder); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is a file, not a folder", folder)
		}
	}
	if _, err := ReadRun(dir); err == nil {
		return fmt.Errorf("%s already holds a run; name another folder, remove that one, or pass --resume", dir)
	}
	names := []string{runFile, historyFile, resultsFile}
	requests, _ := os.ReadDir(filepath.Join(dir, requestFolder)) // There may be none.
	for _, entry := range requests {
		if name := requestFolder + "/" + entry.Name(); IsRunFile(strings.ToLower(name)) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		// An empty history is what a run leaves that could not write its description.
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && (info.Size() > 0 || name == runFile) {
			return fmt.Errorf("%s is not of a run that this inferdiff can read, and would be lost; name another folder, or remove that file", filepath.Join(dir, name))
		}
	}
	return nil
}

// Holds reports whether dir holds a run.
func Holds(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, runFile))
	return dir != "" && err == nil
}

// MakeFolder makes dir or, if dir is "", a new folder below DefaultParent, and returns its path.
func MakeFolder(dir string, started time.Time) (string, error) {
	var err error
	if dir == "" {
		dir, err = newFolder(started.Format("2006-01-02_150405"))
	} else {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return "", fmt.Errorf("making the run folder: %w", err)
	}
	return dir, nil
}

func newFolder(stamp string) (string, error) {
	if err := os.MkdirAll(DefaultParent, 0o777); err != nil {
		return "", err
	}
	for name, n := stamp, 2; ; name, n = stamp+"_"+strconv.Itoa(n), n+1 {
		dir := filepath.Join(DefaultParent, name)
		if err := os.Mkdir(dir, 0o777); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", err
		}
		// The link is only a convenience, and some file systems have none.
		latest := filepath.Join(DefaultParent, "latest")
		if _, err := os.Readlink(latest); err == nil {
			_ = os.Remove(latest)
		}
		_ = os.Symlink(name, latest)
		return dir, nil
	}
}

// CreateLog makes a new log for one start of a target's server, and also returns its name within dir.
func CreateLog(dir, target string) (*os.File, string, error) {
	if err := os.MkdirAll(filepath.Join(dir, logFolder), 0o777); err != nil {
		return nil, "", err
	}
	name := logPrefix(target) + strconv.Itoa(lastStart(dir, target)+1) + ".log"
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	return file, name, err
}

func logPrefix(target string) string {
	return logFolder + "/" + strings.ReplaceAll(target, "/", "%2F") + "."
}

// lastStart returns the number of a target's latest log, or 0.
func lastStart(dir, target string) (last int) {
	entries, _ := os.ReadDir(filepath.Join(dir, logFolder)) // There may be none.
	for _, entry := range entries {
		start, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(logFolder+"/"+entry.Name(), logPrefix(target)), ".log")) // Another target's gives 0.
		last = max(last, start)
	}
	return last
}
