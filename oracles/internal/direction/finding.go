package direction

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// Finding is the settings that account for the server's logprobs.
type Finding struct {
	Wrong []Estimate
	// Rival, if set, would do nearly as well as the one wrong setting.
	Rival *Estimate
	// Fit is that of the plainest.
	Fit
}

// Diagnosis names the settings.
func (f *Finding) Diagnosis() verdicts.Diagnosis {
	var names []string
	for _, wrong := range f.Wrong {
		names = append(names, wrong.String())
	}
	text := strings.Join(names, " and ")
	if f.Rival != nil {
		text += ", or else " + f.Rival.String()
	}
	return verdicts.Suspecting(verdicts.ForwardPass).Because("the logprobs follow %s", text)
}

// Explain returns the settings that account for replies that are far off, or nil. It never decides a verdict, and so asks
// for nudges only while the case is open.
func Explain(v *view.Case, strays []*grading.Reply) *Finding {
	const replies, mostWrong, mostNoise, mostLeft = 4, 2, 1.5, 0.3
	if strays = Usable(v, strays, replies); len(strays) < replies/2 {
		return nil
	}
	if v.End != nil {
		v = new(*v)
	}
	found := newFrame(strays).find(v)
	if found == nil || len(found.Wrong) > mostWrong || found.left > max(mostNoise*found.control, mostLeft*found.whole) {
		return nil
	}
	return found
}

// find fits all the settings together, since their directions overlap, and drops the weakest until all that are left show.
func (f *frame) find(v *view.Case) *Finding {
	all, known := Settings(v.Reference), true
	directions := map[Setting]series{}
	for _, s := range all {
		directions[s] = f.nudged(v, s, 0, s.firstNudge)
		known = known && directions[s] != nil
	}
	if !known {
		return nil
	}
	fit := func(settings ...Setting) []Fit {
		var some []series
		for _, s := range settings {
			some = append(some, directions[s])
		}
		return f.fit(some...)
	}
	byShareLeft := func(a, b Setting) int { return cmp.Compare(fit(a)[0].shareLeft(), fit(b)[0].shareLeft()) }
	slices.SortStableFunc(all, byShareLeft)
	if directions[all[0]] = f.refine(v, all[0], directions[all[0]]); directions[all[0]] == nil {
		return nil
	}

	kept := slices.Clone(all)
	for i := weakest(kept, fit(kept...)); i >= 0; i = weakest(kept, fit(kept...)) {
		kept = slices.Delete(kept, i, i+1)
	}
	// One that holds alone may have been dropped for another that does not.
	if i := slices.IndexFunc(all, func(s Setting) bool { return s.holds(fit(s)[0]) }); len(kept) == 0 && i >= 0 {
		kept = all[i : i+1]
	}
	if len(kept) == 0 {
		return nil
	}
	fits := fit(kept...)
	found := &Finding{Fit: slices.MaxFunc(fits, byErrors)}
	for i, s := range kept {
		if estimate := (Estimate{s, s.After(fits[i].Change)}); estimate.differs() {
			found.Wrong = append(found.Wrong, estimate)
		}
	}
	if found.Wrong == nil {
		return nil
	}
	for _, s := range all {
		const toldApart = leastErrors / 2
		if len(kept) == 1 && s != kept[0] && s.canChangeBy(fit(s)[0].Change) && fit(kept[0], s)[0].Errors() < toldApart {
			found.Rival = &Estimate{s, s.After(fit(s)[0].Change)}
			break
		}
	}
	return found
}

// weakest returns the index of the setting with the fewest errors among those that do not hold, or -1.
func weakest(settings []Setting, fits []Fit) int {
	found := -1
	for i, s := range settings {
		if !s.holds(fits[i]) && (found < 0 || byErrors(fits[i], fits[found]) < 0) {
			found = i
		}
	}
	return found
}

func byErrors(a, b Fit) int { return cmp.Compare(a.Errors(), b.Errors()) }

func (f Fit) shareLeft() float64 { return f.left / cmp.Or(f.whole, 1) }

// refine nudges a setting to its estimate, and again until that settles, since a large change moves the logprobs along a curve.
// It returns nil while it lacks nudges.
func (f *frame) refine(v *view.Case, s Setting, direction series) series {
	const mostNudges, straightSteps, settled = 5, 2, 0.05
	fit := f.fit(direction)[0]
	// Where embeddings are small, even the epsilon's first step is far from straight.
	if !s.NeedsNudge() || s.Name != history.NormEpsilon && math.Abs(fit.Change) < straightSteps*s.step {
		return direction
	}
	for nth := 1; nth <= mostNudges && fit.Shows(); nth++ {
		tried := fit.Change
		next := f.nudged(v, s, nth, func(int) float64 { return s.After(tried) })
		if next == nil {
			return nil
		}
		closer := f.fit(next)[0]
		if closer.shareLeft() > (1+settled)*fit.shareLeft() {
			break
		}
		if direction, fit = next, closer; math.Abs(fit.Change-tried) < max(settled*math.Abs(tried), fit.Error) {
			break
		}
	}
	return direction
}
