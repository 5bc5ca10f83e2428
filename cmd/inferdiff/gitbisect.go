package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner"
)

// checkExercised keeps git from calling a commit good that lacks what a case is about. A plain run may pass with such a
// gap, but here any case may be the one that fails at the bad end.
func checkExercised(outcome *runner.Outcome) error {
	var gap string
	if _, err := judge.Review(outcome.Dir, func(c *history.Case, results []oracles.Result) {
		if found := gapIn(outcome.Run, c, results); gap == "" && found != "" {
			gap = c.Plan.Name + ": " + found
		}
	}); err != nil || gap == "" {
		return err
	}
	return &exitError{code: exitInconclusive, cause: fmt.Errorf(
		"this commit is neither good nor bad, as not all was tested (%s); if every commit lacks that, choose the failing case with --filter, or pass --declare unsupported=FEATURE", gap)}
}

// notTheServers has what the run or the model lacks. A server that loses tools or reasoning does not pass at all.
var notTheServers = []history.Feature{
	history.FeatureReference, history.FeatureFiles, history.FeatureSkill, history.FeatureTools, history.FeatureReasoning, history.FeatureSystem,
}

func gapIn(run *history.Run, c *history.Case, results []oracles.Result) string {
	declared := c.Target.Declared
	for _, s := range c.Samples {
		if s.Optional && !s.Invalid && s.Reply.Error != nil && declared.Excludes(history.PartsOf(s.Request)) == "" {
			return "the server refuses the step " + s.Step
		}
	}
	// The first check is the one that the case is there for. One that names what it left untested was declared not to apply.
	if len(results) == 0 || results[0].Verdict != oracles.Skipped || len(results[0].Untested) > 0 {
		return ""
	}
	lacks := results[0].Lacks
	if slices.Contains(notTheServers, lacks) || declared.Lacks(string(lacks)) || lacks == history.FeatureLongPrompts && cmp.Or(run.MaxPromptTokens, declared.ContextLength) > 0 {
		return ""
	}
	return results[0].Summary
}
