package bisect

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/inferdiff/inferdiff/internal/output"
)

var (
	journalKind    = output.Kind{Name: "the journal of a search", Start: regexp.MustCompile(`^\{"format":\d+,"search":`)}
	writtenByTrial = regexp.MustCompile(`(?i)^(\d{3,}-.+|conclusion\.json)$`)
)

// CheckFolder returns an error if a search in dir would replace or remove anything but what an earlier one left there.
func CheckFolder(dir string) error {
	if dir == "" {
		return nil
	}
	journal := output.File{Path: filepath.Join(dir, journalFile), Kind: journalKind}
	if _, err := os.Stat(journal.Path); !os.IsNotExist(err) {
		return journal.CheckKind()
	}
	entries, _ := os.ReadDir(dir) // It may be yet to be made.
	for _, entry := range entries {
		if writtenByTrial.MatchString(entry.Name()) {
			return fmt.Errorf("%s is not of an earlier search, and could be lost; name another folder with --out", filepath.Join(dir, entry.Name()))
		}
	}
	return nil
}
