package scenarios

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// KnownFailingFormat is the version of the known-failing list's format.
const KnownFailingFormat = 1

// KnownFailure is one entry of a known-failing list.
type KnownFailure struct {
	// Cases are the names of those that the entry's glob matches.
	Cases []string
	// Oracle and Target narrow the entry, unless they are "".
	Oracle, Target string
	Reason         string
}

// LoadKnownFailing reads a known-failing list, and returns the entries that match any of the cases.
// The others are no mistake, since one list serves runs of any selection.
func LoadKnownFailing(path string, cases []Case, checks Checks) ([]KnownFailure, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: no such known-failing list", path)
	} else if err != nil {
		return nil, err
	}
	documents, err := strictyaml.Parse(path, file)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	var known []KnownFailure
	for _, document := range documents {
		entries, err := knownEntries(document)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			failure, err := decodeKnown(entry, cases, checks)
			if err != nil {
				return nil, err
			}
			if failure.Cases != nil {
				known = append(known, failure)
			}
		}
	}
	return known, nil
}

type knownListFields struct {
	Format  int              `json:"format" range:"1,1e6"`
	Entries *strictyaml.Node `json:"known_failing"`
}

func knownEntries(document *strictyaml.Node) ([]*strictyaml.Node, error) {
	var fields knownListFields
	if err := document.CheckFormat(KnownFailingFormat); err != nil {
		return nil, err
	}
	if err := document.Decode("a known-failing list", &fields); err != nil {
		return nil, err
	}
	if fields.Entries == nil || fields.Entries.Kind == strictyaml.Null {
		return nil, nil
	}
	return fields.Entries.Items, fields.Entries.Expect(strictyaml.List, "known_failing")
}

type knownFields struct {
	Case   string `json:"case"`
	Oracle string `json:"oracle"`
	Target string `json:"target"`
	Reason string `json:"reason"`
}

func decodeKnown(entry *strictyaml.Node, cases []Case, checks Checks) (KnownFailure, error) {
	var fields knownFields
	if err := entry.Decode("a known failure", &fields); err != nil {
		return KnownFailure{}, err
	}
	failure := KnownFailure{Oracle: fields.Oracle, Target: fields.Target, Reason: strings.Join(strings.Fields(fields.Reason), " ")}
	if fields.Case == "" || failure.Reason == "" {
		return failure, entry.Errorf(`a known failure needs "case" and "reason"`)
	}
	if fields.Oracle != "" && checks[fields.Oracle] == nil {
		return failure, entry.Get("oracle").Errorf("unknown oracle %.40q%s", fields.Oracle,
			strictyaml.Suggest(fields.Oracle, slices.Sorted(maps.Keys(checks))))
	}
	pattern, err := glob.Compile(fields.Case)
	if err != nil {
		return failure, entry.Get("case").Errorf("this is not a glob: %v", err)
	}
	for _, c := range cases {
		if slices.ContainsFunc(startsOf(c.Name), pattern.Match) {
			failure.Cases = append(failure.Cases, c.Name)
		}
	}
	return failure, nil
}
