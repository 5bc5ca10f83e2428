package diagnosis

import (
	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

const (
	// clearLikeness shows the very departure, and not only one of its kind.
	clearLikeness = 0.8
	// mostProbes is how many replies each suspect is tried on.
	mostProbes = 3
)

// ofSuspects has the suspects tried, one after the other, on a few replies that stray, until the logprobs follow one.
func ofSuspects(v *view.Case, strays []*grading.Reply) Diagnosis {
	strays = strays[:min(len(strays), mostProbes)]
	for i := 0; len(strays) > 0; i++ {
		suspect, tried := suspectOn(v, strays, i)
		switch {
		case !tried:
			return Diagnosis{}
		case suspect.Likeness < clearLikeness:
		case suspect.Declare == "":
			return suspecting(verdicts.ForwardPass).Because("they stray as with %s", suspect.Name)
		default:
			stage := map[bool]verdicts.Stage{true: verdicts.Cache, false: verdicts.Weights}[suspect.InCache()]
			return suspecting(stage).Because("they stray just as with %s (if that is meant, pass --declare %s)", suspect.Name, suspect.Declare)
		}
	}
	return Diagnosis{}
}

// suspectOn returns a suspect with its mean likeness, or asks for the replays that are missing.
func suspectOn(v *view.Case, strays []*grading.Reply, index int) (mean history.Suspect, tried bool) {
	tried = true
	for _, g := range strays {
		replay := g.Sample.Replay
		if index >= len(replay.Suspects) {
			// Once the case is over, the reference can no longer be asked.
			if tried = false; replay.MoreSuspects && v.End == nil {
				v.Needs.Replays = append(v.Needs.Replays, g.Sample.Number)
			}
			continue
		}
		one := replay.Suspects[index]
		one.Likeness = mean.Likeness + one.Likeness/float64(len(strays))
		mean = one
	}
	return mean, tried
}
