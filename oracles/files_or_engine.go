package oracles

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/judge"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/symptoms"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

const filesOrEngineName = "files-or-engine"

// NeedsInspection reports whether a case with this check should begin with an inspection of the target's files.
func NeedsInspection(check string) bool { return check == filesOrEngineName }

// filesOrEngine joins the inspection of the files to the case's other checks, and says whose fault their failure is.
type filesOrEngine struct{}

func (*filesOrEngine) Judge(v *view.Case) Result {
	server, failed := probeOutcome(v)
	files := v.Inspection
	advice := "pass --weights or --files"
	if v.Target.FilesGiven {
		advice = "the given files have no weights, so add those"
	} else if v.Reference != nil {
		advice = "pass --files"
	}
	switch {
	case files == nil && len(failed) == 0:
		return verdicts.Skip(history.FeatureFiles, "files not checked; %s", advice)
	case files == nil:
		return Fail.Because("%s; files not checked: %s to tell damaged files from a broken engine", server.Summary, advice)
	}
	shown := Evidence{Facts: inspectionFacts(v)}
	if len(failed) > 0 {
		shown.Facts = append(shown.Facts, Fact{Label: "server", Text: server.Summary})
	}
	switch {
	case files.Damage.Count > 0:
		summary := "files damaged: " + files.Damage.First[0].Text
		if server.Verdict == Pass && len(v.Samples) > 0 {
			summary += "; the replies do not show it"
		}
		return Fail.Because("%s", summary).Showing(shown)
	case len(failed) > 0:
		result := assignFault(v, server, failed, &shown)
		return result.Showing(shown)
	case servesOthers(v) != "":
		return verdicts.Skip(history.FeatureFiles, "%s", servesOthers(v))
	case files.Unchecked.Count > 0:
		return Inconclusive.Because("files not checked in full: %s", files.Unchecked.First[0].Text).Showing(shown).
			Noting(files.Original == "", "--against, with the original or its hashes, would settle it")
	}
	summary := "no damage in the files"
	if files.Verified {
		summary = "files verified"
	}
	if server.Verdict == Pass {
		summary += "; " + server.Summary
	}
	return Pass.Because("%s", summary).
		Noting(files.Relation != history.SameFiles, "the server does not show which files it loaded, so they are taken to be these")
}

// isReferences reports whether the inspected files are those that the bundled engine loaded.
func isReferences(v *view.Case) bool {
	return v.HasEngine() && slices.EqualFunc(v.Reference.Files, v.Inspection.Files, func(a, b history.File) bool { return a.SHA256 == b.SHA256 })
}

// servesOthers is "" unless the server is known to have loaded other files than were inspected.
func servesOthers(v *view.Case) string {
	switch files := v.Inspection; {
	case files.Relation == history.OtherFiles:
		return fmt.Sprintf("files not checked: the server loaded %s, not %s; pass its path as --files", files.Served, files.Path)
	case files.Relation != history.SameFiles && isReferences(v) && !v.SameWeights():
		return fmt.Sprintf("files not checked: the server has other weights (%s) than %s; pass its own as --files", v.Target.Precision, files.Path)
	}
	return ""
}

// probeOutcome returns the result that speaks for the case's other checks, and those of them that fail.
func probeOutcome(v *view.Case) (leader Result, failed []Result) {
	leader.Verdict = Skipped
	for _, check := range append(slices.Clone(v.Plan.Checks), history.Check{Name: judge.WellFormed}) {
		if check.Name == filesOrEngineName {
			continue
		}
		result, _ := all().Check(v.Case, check, false) // Each check asks for its own evidence.
		if result.Verdict.Outranks(leader.Verdict) {
			leader = result
		}
		if result.Verdict == Fail {
			failed = append(failed, result)
		}
	}
	return leader, failed
}

// assignFault is for a failing server whose files show no damage. A changed value shows in no scan, so that does not yet
// clear them. It takes the original's hashes, or the reference answering well from the same bytes.
func assignFault(v *view.Case, server Result, failed []Result, shown *Evidence) Result {
	files := v.Inspection
	if others := servesOthers(v); others != "" {
		return Fail.Because("%s; %s", server.Summary, others)
	}
	var breaks, answers bool
	if isReferences(v) {
		breaks, answers = tryReference(v, failed)
	}
	if answers {
		shown.Facts = append(shown.Facts, Fact{Label: "reference", Text: "answers the same request rightly from these very files"})
	}
	switch {
	case breaks && files.Verified:
		return Fail.Because("files verified, but the reference breaks on them too, so the model itself is at fault: %s", server.Summary)
	case breaks:
		return Fail.Because("%s; files not checked against their original, and the reference breaks on them too, so suspect them; pass --against", server.Summary)
	case files.Verified || answers && files.Unchecked.Count == 0:
		return Fail.Because("files verified and the engine is at fault: %s", server.Summary)
	case files.Unchecked.Count > 0:
		return Fail.Because("%s; files not checked in full: %s", server.Summary, files.Unchecked.First[0].Text)
	}
	return Fail.Because("%s; files not checked against their original, though a scan finds no damage; pass --against to tell changed values from a broken engine", server.Summary)
}

// tryReference puts the requests that the server failed to the reference. It breaks if any reply has a grave symptom,
// and otherwise answers if one is right, since damaged weights can also give nonsense that has no symptom.
func tryReference(v *view.Case, failed []Result) (breaks, answers bool) {
	var samples []*history.Sample
	for _, result := range failed {
		for _, evidence := range result.Evidence {
			samples = append(samples, v.Sample(evidence.Exchange))
		}
	}
	if len(samples) == 0 {
		samples = v.Samples[:min(len(v.Samples), 3)]
	}
	for _, s := range samples {
		if reply := v.ReferenceReply(s); reply != nil {
			breaks, answers = breaks || symptoms.Grave(s, *reply), answers || s.Checkable() && replies.IsRight(s, *reply)
		}
	}
	return breaks, answers && !breaks
}

func inspectionFacts(v *view.Case) []Fact {
	const mostShown = 5
	files := v.Inspection
	facts := []Fact{{Label: "files", Text: files.Path}}
	switch {
	case files.Verified:
		facts = append(facts, Fact{Label: "hashes", Text: "all match " + files.Original})
	case files.Original == "":
		facts = append(facts, Fact{Label: "hashes", Text: "not compared with an original"})
	}
	for i, findings := range []history.Findings{files.Damage, files.Unchecked} {
		label, shown := []string{"damage", "unchecked"}[i], findings.First[:min(len(findings.First), mostShown)]
		for _, finding := range shown {
			facts = append(facts, Fact{Label: label, Text: finding.Text})
		}
		if more := findings.Count - len(shown); more > 0 {
			facts = append(facts, verdicts.Factf(label, "and %d more, which the weights command lists", more))
		}
	}
	switch {
	case files.Relation == history.OtherFiles:
		facts = append(facts, verdicts.Factf("server's files", "%s, which were not checked", files.Served))
	case files.Relation == history.SameFiles:
	case files.Served != "":
		facts = append(facts, verdicts.Factf("server's files", "taken to be these; it calls them %s", files.Served))
	default:
		facts = append(facts, Fact{Label: "server's files", Text: "taken to be these; it does not say"})
	}
	if v.Target.ReferenceRefusal != "" {
		facts = append(facts, Fact{Label: "reference", Text: v.Target.ReferenceRefusal})
	}
	return facts
}
