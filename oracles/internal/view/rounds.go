package view

import (
	"cmp"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// usualRounds is what a scenario allows unless it says otherwise.
const usualRounds = 8

// Outlook says how far the case's rounds can still take its tallies.
func (v *Case) Outlook() stats.Outlook {
	return stats.Outlook{Done: v.roundsDone(), Most: cmp.Or(v.Plan.Rounds, usualRounds)}
}

func (v *Case) roundsDone() int {
	done := 1
	for _, s := range v.Samples {
		done = max(done, s.Round+1)
	}
	return done
}

// EnoughPrompts give a weak model its chance to get one right.
const EnoughPrompts = 16

// AskForAnotherTry asks for a round in the hope of one reply that can be judged, until so many prompts have given none that fresh values are not what is lacking.
func (v *Case) AskForAnotherTry(tried []*history.Sample) {
	v.Needs.Round = len(tried) > 0 && (v.roundsDone() == 1 || len(samples.ByPrompt(tried)) < EnoughPrompts)
}
