package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

// setUp describes each target, and then each reference with the targets that it serves, unless that is all of them.
func setUp(run *history.Run) (lines []string) {
	linef := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	var references []string
	served := map[string][]string{}
	for _, t := range run.Targets {
		linef("target     %s (%s)", t.Name, describeTarget(t))
		if declared := t.Declared.String(); declared != "" {
			linef("           declared: %s", declared)
		}
		reference := describeReference(run.ReferenceOf(t))
		if t.ReferenceRefusal != "" {
			reference = "none; " + t.ReferenceRefusal
		} else if t.FilesGiven && run.ReferenceOf(t) == nil {
			reference = "none; pass --reference to compare with a trusted server or a baseline"
		}
		if served[reference] == nil {
			references = append(references, reference)
		}
		served[reference] = append(served[reference], t.Name)
	}
	for _, reference := range references {
		if len(references) > 1 {
			reference = fmt.Sprintf("for %s: %s", strings.Join(served[reference], ", "), reference)
		}
		linef("reference  %s", reference)
	}
	if run.Shard != nil {
		linef("shard      %d of %d, with %d of the %d cases", run.Shard.Index, run.Shard.Count, len(run.Plan), len(run.Shard.Cases))
	}
	return lines
}

func describeTarget(t history.Target) string {
	if t.Unprobed {
		return "never answered"
	}
	var gives []string
	for name, given := range map[string]bool{"logprobs": t.Logprobs, "streams": t.Streaming, "token ids": t.TokenIDs, "usage": t.Usage} {
		if given {
			gives = append(gives, name)
		}
	}
	slices.Sort(gives)
	if len(gives) == 0 {
		gives = []string{"text only"}
	}
	return joinKnown("; ", joinKnown(" ", t.Server, t.Version), t.Model, map[bool]string{true: "through /v1" + t.API.Path()}[t.API != ""], "gives "+strings.Join(gives, ", "))
}

func describeReference(r *history.Reference) string {
	if r == nil {
		return "none; pass --weights to compare with the bundled engine"
	}
	if r.Server != nil {
		kind := map[bool]string{true: "recorded", false: "live"}[r.Server.Recorded]
		gives := map[bool]string{true: "gives logprobs", false: "gives no logprobs"}[r.Server.Logprobs]
		return fmt.Sprintf("%s (%s)", r.Path, joinKnown("; ", kind, r.Server.Name, r.Precision.String(), gives))
	}
	layered := map[bool]string{true: "; layer by layer, only scoring"}[r.OnlyScores]
	return fmt.Sprintf("%s (%s, %s; %s control%s)", r.Path, r.Architecture, r.Precision, r.Control, layered)
}

func joinKnown(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
