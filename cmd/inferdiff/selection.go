package main

import (
	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/internal/commands/setup"
)

func registerSelection(flags *pflag.FlagSet, s *setup.Selection) {
	flags.StringVar(&s.Suite, "suite", "core", "the `name` of a built-in suite: core, contract, all (those two), soak, or puppet (which is core for a puppet)")
	flags.StringArrayVar(&s.Scenarios, "scenarios", nil, "the `path` of a scenario file, a folder of them or a JSON file of requests, instead of the default suite (repeatable)")
	flags.StringArrayVar(&s.Filter, "filter", nil, "only scenarios or cases that match this `glob` (repeatable)")
	flags.StringArrayVar(&s.Skip, "skip", nil, "leave out scenarios or cases that match this `glob` (repeatable)")
}

// givenSelection leaves out the default suite, so that the user's scenarios can take its place.
func givenSelection(flags *pflag.FlagSet, s setup.Selection) setup.Selection {
	if !flags.Changed("suite") {
		s.Suite = ""
	}
	return s
}
