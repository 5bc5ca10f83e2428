package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/internal/harness/baseline"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/internal/system/output"
)

// inputFlags name what a run reads.
var inputFlags = []string{"weights", "files", "against", "reference", "config", "scenarios", "known-failing"}

// flaggedFile is an output, and the flag that asks for it.
type flaggedFile struct {
	flag string
	output.File
}

// checkOutputs finds a path that cannot work, or that would cost a file, before a run has spent hours.
func (f *runFlags) checkOutputs(flags *pflag.FlagSet) error {
	files := f.reports.wanted(flags)
	if f.assembled.Options.Record {
		files = append(files, flaggedFile{"save-baseline", output.File{Path: f.baselineFile, Kind: baseline.Kind}})
	}
	for _, file := range files {
		if err := f.checkApartFromRun(file); err != nil {
			return err
		}
	}
	if err := checkFiles(flags, files); err != nil || !f.assembled.Options.Record {
		return err
	}
	return baseline.CheckReplaces(f.baselineFile, f.assembled.Options.Cases)
}

// checkApartFromRun lets a file lie in the run folder, but not in the place of one that the run writes.
func (f *runFlags) checkApartFromRun(file flaggedFile) error {
	dir := f.assembled.Options.Dir
	if dir == "" || file.Path == "" {
		return nil
	}
	if _, holdsRun := output.Within(file.Path, dir); holdsRun {
		return fmt.Errorf("--%s must name a file, and %s is a folder for --out", file.flag, file.Path)
	}
	// The JSON report is results.json.
	if name, within := output.Within(dir, file.Path); within && store.IsRunFile(name) && (file.flag != "json" || name != "results.json") {
		return fmt.Errorf("--%s names %s, which the run itself writes", file.flag, file.Path)
	}
	return nil
}

// checkFiles refuses outputs that would replace an input, each other or a file of another kind. It makes their folders.
func checkFiles(flags *pflag.FlagSet, files []flaggedFile) error {
	files = slices.DeleteFunc(slices.Clone(files), func(file flaggedFile) bool { return output.IsStream(file.Path) || file.isJobSummary() })
	for i, file := range files {
		if input := inputAt(flags, file.Path); input != "" {
			return fmt.Errorf("--%s would replace %s, which --%s reads; name another file", file.flag, file.Path, input)
		}
		if err := file.CheckKind(); err != nil {
			return fmt.Errorf("--%s: %w", file.flag, err)
		}
		for _, other := range files[:i] {
			_, below := output.Within(other.Path, file.Path)
			_, above := output.Within(file.Path, other.Path)
			if below || above || output.Same(other.Path, file.Path) {
				return fmt.Errorf("--%s and --%s both name %s", other.flag, file.flag, file.Path)
			}
		}
	}
	for _, file := range files {
		err := os.MkdirAll(filepath.Dir(file.Path), 0o777)
		if err == nil {
			err = file.Check()
		}
		if err != nil {
			return fmt.Errorf("--%s: %w", file.flag, err)
		}
	}
	return nil
}

// inputAt returns the flag that reads the file at path, or "".
func inputAt(flags *pflag.FlagSet, path string) string {
	for _, name := range inputFlags {
		if !flags.Changed(name) {
			continue
		}
		value := flags.Lookup(name).Value
		inputs := []string{value.String()}
		if list, ok := value.(pflag.SliceValue); ok {
			inputs = list.GetSlice()
		}
		for _, input := range inputs {
			if exists(path) && exists(input) && output.Same(input, path) {
				return name
			}
		}
	}
	return ""
}
