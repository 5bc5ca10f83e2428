// Package explain names the stage of a server that is behind each failure of a stored run. It starts from the diagnosis
// that the run gave, and strikes out stages by the other cases and by replays under hypotheses. docs/debugging.md has the method.
package explain

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
	"github.com/inferdiff/inferdiff/oracles"
)

// These stand in for a stage.
const (
	// Unknown is for evidence that leaves more than one.
	Unknown oracles.Stage = "unknown"
	// MissingFeature is for a check that fails only because it could not be made.
	MissingFeature oracles.Stage = "missing feature"
)

// Cause explains one failing case.
type Cause struct {
	Target string `json:"target"`
	Case   string `json:"case"`
	// Failure is the failing check that is explained, and its summary.
	Failure string        `json:"failure"`
	Stage   oracles.Stage `json:"stage"`
	// Candidates are the stages that are left if Stage is Unknown, unless that is nearly all.
	Candidates []string `json:"candidates,omitempty"`
	// Confirmed is set if the evidence leaves no other stage. Otherwise the stage is the likeliest.
	Confirmed bool   `json:"confirmed"`
	Reason    string `json:"reason"`
	// Match is the hypothesis under which the replies are within noise, or "". Tried counts all that were replayed.
	Match string `json:"match,omitempty"`
	Tried int    `json:"tried"`
}

// Options says what to explain.
type Options struct {
	Dir string
	// Wanted says which results are failures to explain.
	Wanted func(oracles.Result) bool
	// Engine returns the URL of the bundled engine on a target's weights, or "" if there are none.
	Engine func(c *history.Case) (string, error)
	Status func(text string)
}

// Run explains the failures in the order in which they ran. After an error it returns those that it has explained.
func Run(ctx context.Context, o Options) (causes []Cause, err error) {
	failures, err := readFailures(o)
	if err != nil {
		return nil, err
	}
	labs, replaced := map[string]*lab{}, map[string]bool{}
	// Short prompts are cheap to replay, and what they show mostly holds for the long ones.
	for i, f := range slices.SortedStableFunc(slices.Values(failures), func(a, b *failure) int { return a.size() - b.size() }) {
		l, opened := labs[f.Target.Name]
		if !opened && f.isAboutTokens() {
			if l, err = openLab(ctx, o, f.Case); err != nil {
				break
			}
			if l == nil {
				l, replaced[f.Target.Name] = peerLab(ctx, o, f)
			}
			labs[f.Target.Name] = l
		}
		if f.replaced = replaced[f.Target.Name]; l != nil {
			f.weights = l.Description.Path
			l.status = func(text string) { o.Status(fmt.Sprintf("[%d/%d] %s: %s", i+1, len(failures), f.Plan.Name, text)) }
		}
		if err = f.diagnose(ctx, l); err != nil {
			break
		}
		f.tryOtherChecks()
	}
	failures = slices.DeleteFunc(failures, func(f *failure) bool { return f.Stages == nil })
	lenders := lendersAmong(failures)
	for _, f := range failures {
		causes = append(causes, f.cause(lenders))
	}
	return causes, err
}

// openLab returns nil if there are no weights.
func openLab(ctx context.Context, o Options, c *history.Case) (*lab, error) {
	url, err := o.Engine(c)
	if url == "" || err != nil {
		return nil, err
	}
	control := ""
	if c.Reference != nil {
		control = c.Reference.Control
	}
	engine, err := engineapi.Connect(ctx, url, control)
	if err != nil {
		return nil, err
	}
	return &lab{Engine: engine, declared: c.Target.Declared, screened: map[string]int{}}, nil
}

// diagnose goes from the plainest evidence to the dearest. l is nil without weights.
func (f *failure) diagnose(ctx context.Context, l *lab) error {
	if f.result.Lacks != "" {
		f.Diagnosis = diagnosis(MissingFeature, "no reply is wrong, but the check lacks this: %s", f.result.Lacks).Surely()
		return nil
	}
	found := oracles.Diagnose(f.Case, f.result, f.wrong(), f.findings)
	// Logits that are not numbers call for no hypothesis.
	broken := f.result.Diagnosis == nil && (oracles.NotNumbers(found) || found.Settled() && (found.Allows(oracles.Weights) || found.Allows(oracles.ForwardPass)))
	if l == nil || !f.isAboutTokens() || broken {
		if f.Diagnosis = found; l != nil {
			l.clearWeights(ctx, f)
		}
		return ctx.Err()
	}
	replayed, err := l.replayAll(ctx, f.wrong(), hypothesis{})
	if err != nil {
		return err
	}
	c, wrong := f.withReplays(l, replayed)
	found = oracles.Diagnose(c, f.result, wrong, f.findings)
	if found.Leaves(oracles.Template, oracles.Tokenizer) {
		whole, err := l.withProbes(ctx, f, c)
		if err != nil {
			return err
		}
		found, f.offByOne = found.Refine(oracles.DiagnoseCounts(whole)), oracles.OffByOne(whole)
	}
	if strays := slices.DeleteFunc(replayed, replayedSample.WithinNoise); len(strays) > 0 {
		s := search{lab: l, failure: f, open: found, strays: strays}
		if err = s.addWitnesses(ctx); err != nil {
			return err
		}
		if found, err = s.run(ctx); err != nil {
			return err
		}
		if found, err = s.eliminate(ctx, found); err != nil {
			return err
		}
		f.match, f.tried = s.match, s.tried
	}
	f.Diagnosis = found
	return nil
}

func diagnosis(stage oracles.Stage, format string, args ...any) oracles.Diagnosis {
	return oracles.Diagnosis{Stages: []oracles.Stage{stage}}.Because(format, args...)
}

func (f *failure) cause(lenders []*failure) Cause {
	const mostCandidates = 5
	d := f.Refine(f.borrow(lenders)).Refine(f.otherWeights()).Refine(f.otherFile()).Refine(f.otherTemplate())
	c := Cause{
		Target: f.Target.Name, Case: f.Plan.Name, Failure: f.result.Oracle + ": " + f.result.Summary,
		Stage: d.Stages[0], Confirmed: d.Confirmed, Reason: d.Reason, Match: f.match, Tried: f.tried,
	}
	if !d.Settled() {
		c.Stage, c.Confirmed = Unknown, false
		for _, stage := range d.Stages {
			c.Candidates = append(c.Candidates, string(stage))
		}
		if len(c.Candidates) > mostCandidates {
			c.Candidates = nil
		}
		if f.weights == "" && f.isAboutTokens() && !oracles.NotNumbers(d) && (f.Reference == nil || f.Reference.Server != nil) {
			c.Reason += "; " + oracles.WeightsAdvice
		}
	}
	return c
}

// lendersAmong returns, for each target and stage, the first failure whose fault changes tokens or prompts.
func lendersAmong(all []*failure) (lenders []*failure) {
	for _, f := range all {
		changesTokens := f.isAboutTokens() && !f.Allows(oracles.Parser) && !f.Allows(oracles.StopLogic) || f.result.Oracle == "no-cross-talk"
		alike := func(other *failure) bool { return other.Target.Name == f.Target.Name && other.Stages[0] == f.Stages[0] }
		if f.Settled() && (changesTokens || f.result.Oracle == "same-prompt") && !slices.ContainsFunc(lenders, alike) {
			lenders = append(lenders, f)
		}
	}
	return lenders
}

// borrow returns the one fault, if there is just one, that changes the target's tokens in its other cases and could do so here.
func (f *failure) borrow(lenders []*failure) (found oracles.Diagnosis) {
	for _, other := range lenders {
		switch {
		case !f.isAboutTokens() && f.result.Oracle != "same-prompt":
		case other.Target.Name != f.Target.Name || !f.Allows(other.Stages[0]):
		case found.Stages == nil:
			found = diagnosis(other.Stages[0], "it may well be the fault of %s, where %s", other.Plan.Name, other.Reason)
		case found.Stages[0] != other.Stages[0]:
			return oracles.Diagnosis{}
		}
	}
	return found
}

// otherWeights is the diagnosis of wrong tokens if the server says that it has another model, or one in few bits.
func (f *failure) otherWeights() oracles.Diagnosis {
	const fewBits = 7
	theirs := f.Target.Precision
	coarse := 0 < theirs.TensorBytes && 8*theirs.TensorBytes < fewBits*theirs.Parameters || fewBitsName.MatchString(theirs.Quantization)
	if f.Reference == nil || f.Allows(oracles.Parser) || !f.Reference.Precision.Differs(theirs) ||
		!coarse && !f.Reference.Precision.Differs(history.Precision{Parameters: theirs.Parameters}) {
		return oracles.Diagnosis{}
	}
	return diagnosis(oracles.Weights, "the server has other weights (%s) than the reference (%s)", theirs, f.Reference.Precision)
}

var fewBitsName = regexp.MustCompile(`(?i)^[IT]?Q[1-5]`)
