package runner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferdiff/inferdiff/internal/harness/judge"
)

// FuzzRunFolder holds that a damaged run is refused or judged, and crashes no check.
func FuzzRunFolder(f *testing.F) {
	names := [2]string{"run.json", "history.jsonl"}
	for _, sample := range []string{"format-1", "format-1-inspection", "format-1-resumed"} {
		var files [2][]byte
		for i, name := range names {
			var err error
			if files[i], err = os.ReadFile(filepath.Join("../cmd/inferdiff/testdata", sample, name)); err != nil {
				f.Fatal(err)
			}
		}
		f.Add(files[0], files[1])
	}
	f.Fuzz(func(t *testing.T, description, events []byte) {
		dir := t.TempDir()
		for i, data := range [][]byte{description, events} {
			if err := os.WriteFile(filepath.Join(dir, names[i]), data, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if outcome, err := judge.Stored(dir); err == nil {
			for _, result := range outcome.Results {
				if strings.Contains(result.Summary, "the check crashed") {
					t.Fatal(result.Oracle, result.Summary)
				}
			}
		}
	})
}
