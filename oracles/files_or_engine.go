package oracles

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
)

const filesOrEngineName = "files-or-engine"

// NeedsInspection reports whether a case with this check should begin with an inspection of the target's files.
func NeedsInspection(check string) bool { return check == filesOrEngineName }

// filesOrEngine joins the inspection of the files to the case's other checks, and says whose fault their failure is.
type filesOrEngine struct{}

func (*filesOrEngine) judge(q *inquiry) Result {
	server, failed := probeOutcome(q)
	files := q.Inspection
	switch {
	case files == nil && len(failed) == 0:
		return skippedf(history.FeatureFiles, "files not checked; pass --weights or --files")
	case files == nil:
		return verdictf(Fail, "files not checked: %s; pass --weights or --files to tell damaged files from a broken engine", server.Summary)
	}
	shown := Evidence{Facts: inspectionFacts(q)}
	if len(failed) > 0 {
		shown.Facts = append(shown.Facts, Fact{"server", server.Summary})
	}
	switch {
	case files.Damage.Count > 0:
		summary := "files damaged: " + files.Damage.First[0].Text
		if server.Verdict == Pass && len(q.Samples) > 0 {
			summary += "; the replies do not show it"
		}
		return verdictf(Fail, "%s", summary).showing(shown)
	case len(failed) > 0:
		result := blame(q, server, failed, &shown)
		return result.showing(shown)
	case servesOthers(q) != "":
		return skippedf(history.FeatureFiles, "%s", servesOthers(q))
	case files.Unchecked.Count > 0:
		return verdictf(Inconclusive, "files not checked in full: %s", files.Unchecked.First[0].Text).showing(shown).
			noting(files.Original == "", "--against, with the original or its hashes, would settle it")
	}
	summary := "no damage in the files"
	if files.Verified {
		summary = "files verified"
	}
	if server.Verdict == Pass {
		summary += "; " + server.Summary
	}
	return verdictf(Pass, "%s", summary).
		noting(files.Relation != history.SameFiles, "the server does not show which files it loaded, so they are taken to be these")
}

// isReferences reports whether the inspected files are those that the bundled engine loaded.
func isReferences(q *inquiry) bool {
	return q.hasEngine() && slices.EqualFunc(q.Reference.Files, q.Inspection.Files, func(a, b history.File) bool { return a.SHA256 == b.SHA256 })
}

// servesOthers is "" unless the server is known to have loaded other files than were inspected.
func servesOthers(q *inquiry) string {
	switch files := q.Inspection; {
	case files.Relation == history.OtherFiles:
		return fmt.Sprintf("files not checked: the server loaded %s, not %s; pass its path as --files", files.Served, files.Path)
	case files.Relation != history.SameFiles && isReferences(q) && !q.sameWeights():
		return fmt.Sprintf("files not checked: the server has other weights (%s) than %s; pass its own as --files", q.Target.Precision, files.Path)
	}
	return ""
}

// probeOutcome returns the result that speaks for the case's other checks, and those of them that fail.
func probeOutcome(q *inquiry) (leader Result, failed []Result) {
	leader.Verdict = Skipped
	for _, check := range append(slices.Clone(q.Plan.Checks), history.Check{Name: wellFormedName}) {
		if check.Name == filesOrEngineName {
			continue
		}
		result, _ := judgeCheck(q.Case, check, false) // Each check asks for its own evidence.
		if result.Verdict.Outranks(leader.Verdict) {
			leader = result
		}
		if result.Verdict == Fail {
			failed = append(failed, result)
		}
	}
	return leader, failed
}

// blame is for a failing server whose files show no damage. A changed value shows in no scan, so that does not yet
// clear them. It takes the original's hashes, or the reference answering well from the same bytes.
func blame(q *inquiry, server Result, failed []Result, shown *Evidence) Result {
	files := q.Inspection
	if others := servesOthers(q); others != "" {
		return verdictf(Fail, "%s", others)
	}
	var breaks, answers bool
	if isReferences(q) {
		breaks, answers = tryReference(q, failed)
	}
	if answers {
		shown.Facts = append(shown.Facts, Fact{"reference", "answers the same request rightly from these very files"})
	}
	switch {
	case breaks && files.Verified:
		return verdictf(Fail, "files verified, but the reference breaks on them too, so the model itself is at fault: %s", server.Summary)
	case breaks:
		return verdictf(Fail, "files not checked against their original, and the reference breaks on them too, so suspect them; pass --against")
	case files.Verified || answers && files.Unchecked.Count == 0:
		return verdictf(Fail, "files verified and the engine is at fault: %s", server.Summary)
	case files.Unchecked.Count > 0:
		return verdictf(Fail, "files not checked in full: %s", files.Unchecked.First[0].Text)
	}
	return verdictf(Fail, "files not checked against their original, though a scan finds no damage; pass --against to tell changed values from a broken engine")
}

// tryReference puts the requests that the server failed to the reference. It breaks if any reply has a grave symptom,
// and otherwise answers if one is right, since damaged weights can also give nonsense that has no symptom.
func tryReference(q *inquiry, failed []Result) (breaks, answers bool) {
	var samples []*history.Sample
	for _, result := range failed {
		for _, evidence := range result.Evidence {
			samples = append(samples, q.Sample(evidence.Exchange))
		}
	}
	if len(samples) == 0 {
		samples = q.Samples[:min(len(q.Samples), 3)]
	}
	for _, s := range samples {
		if reply := q.referenceReply(s); reply != nil {
			symptom, _ := findSymptom(s, *reply)
			breaks, answers = breaks || symptom != nil && !symptom.Mild, answers || s.Checkable() && isRight(s, *reply)
		}
	}
	return breaks, answers && !breaks
}

func inspectionFacts(q *inquiry) []Fact {
	const mostShown = 5
	files := q.Inspection
	facts := []Fact{{"files", files.Path}}
	switch {
	case files.Verified:
		facts = append(facts, Fact{"hashes", "all match " + files.Original})
	case files.Original == "":
		facts = append(facts, Fact{"hashes", "not compared with an original"})
	}
	for i, findings := range []history.Findings{files.Damage, files.Unchecked} {
		label, shown := []string{"damage", "unchecked"}[i], findings.First[:min(len(findings.First), mostShown)]
		for _, finding := range shown {
			facts = append(facts, Fact{label, finding.Text})
		}
		if more := findings.Count - len(shown); more > 0 {
			facts = append(facts, factf(label, "and %d more, which the weights command lists", more))
		}
	}
	switch {
	case files.Relation == history.OtherFiles:
		facts = append(facts, factf("server's files", "%s, which were not checked", files.Served))
	case files.Relation == history.SameFiles:
	case files.Served != "":
		facts = append(facts, factf("server's files", "taken to be these; it calls them %s", files.Served))
	default:
		facts = append(facts, Fact{"server's files", "taken to be these; it does not say"})
	}
	if q.Target.ReferenceRefusal != "" {
		facts = append(facts, Fact{"reference", q.Target.ReferenceRefusal})
	}
	return facts
}
