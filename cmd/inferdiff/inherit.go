package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/config"
	"github.com/inferdiff/inferdiff/internal/commands/setup"
	"github.com/inferdiff/inferdiff/internal/text/secret"
)

// inherited are the flags of run that say how to reach the target and its reference.
var inherited = []string{"weights", "reference", "together", "model", "api", "config", "declare", "control", "timeout", "threads", "device", "header"}

// inherit takes from a stored run whatever the command line leaves out of its target and its reference. The run may come from
// anyone, so it gets no key sent, no command launched and no cache emptied on its word alone.
func (f *runFlags) inherit(flags *pflag.FlagSet, run *history.Run, dir, storedTarget string, givenTarget []string) error {
	given := map[string]bool{}
	flags.Visit(func(flag *pflag.Flag) { given[flag.Name] = true })
	target, declared := append(givenTarget, storedTarget)[0], slices.Clone(f.Declare)
	var storedConfig string
	for name, value := range recordedFlags(run) {
		switch {
		case !slices.Contains(inherited, name), given[name] && name != "declare":
		// The run's reference would clash with one of another kind that is given now.
		case (name == "weights" || name == "reference") && (given["weights"] || given["reference"]):
		// A baseline has no replies to the requests that are about to be made up.
		case name == "reference" && run.Baseline != nil && setup.IsRecording(value):
		case name == "declare" && declaresDedicated(value):
		case name == "header":
			field, _ := secret.Header(value).Split()
			return fmt.Errorf("the run sent the header %.60q, and a stored run may name no variable; give it again with --header", field)
		case name == "config":
			storedConfig = value
		default:
			if err := flags.Set(name, value); err != nil {
				return fmt.Errorf("the run's --%s: %w", name, err)
			}
		}
	}
	f.Declare = slices.Concat(f.Declare[len(declared):], declared) // The last word on a property holds.
	if !given["config"] && slices.ContainsFunc([]string{target, f.Reference}, func(word string) bool { return word != config.Engine && config.CouldBeName(word) }) {
		if err := inheritConfig(flags, storedConfig, dir); err != nil {
			return err
		}
	}
	if err := cmp.Or(checkDevice(f.Device), checkNotEmpty(flags, "config", "reference")); err != nil {
		return err
	}
	f.assembled = f.given(flags).WithoutCases()
	if err := f.assembled.AddTargets([]string{target}); err != nil {
		return err
	}
	f.assembled.Options.Targets[0].Indirect = len(givenTarget) == 0
	if err := f.addReference(flags); err != nil {
		return err
	}
	if f.assembled.Options.ReferenceServer != nil {
		f.assembled.Options.ReferenceServer.Indirect = !given["reference"]
	}
	return nil
}

func declaresDedicated(word string) bool {
	declared, _ := config.Declare(history.Declared{}, word) // A bad word is reported when it is applied.
	return declared.Dedicated
}

// inheritConfig takes the file that the run names, or else the current folder's, if the user rather than the run vouches for it.
func inheritConfig(flags *pflag.FlagSet, stored, runFolder string) error {
	here, _ := os.Stat(".") // SameFile takes nil for another file.
	there, _ := os.Stat(runFolder)
	path := cmp.Or(stored, config.Name)
	if (stored != "" || os.SameFile(here, there)) && !config.Trusted(path) {
		return fmt.Errorf("the run's servers are named in %s, which can launch commands and send keys; if you trust that file, pass --config %s",
			path, shellescape.Quote(filepath.Clean(path)))
	}
	if stored == "" {
		return nil
	}
	return flags.Set("config", stored)
}
