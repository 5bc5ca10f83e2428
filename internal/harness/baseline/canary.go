package baseline

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

// The canary of the runs and baselines that name none.
const (
	firstCanary           = "71191d4ebab8"
	firstCanaryParameters = 1050240
)

// noteCanary sets Canary if the model seems to have been the canary. builtIn is that of the inferdiff which made the baseline, or "".
func (b *Baseline) noteCanary(builtIn, model string) {
	builtIn = cmp.Or(builtIn, firstCanary)
	// A deployment of a real model may be called that too.
	named := slices.Contains([]string{"canary", "canary:latest", "canary.gguf", "canary-model"}, path.Base(model)) && b.Precision.Parameters < 10*firstCanaryParameters
	isCanary := func(f history.File) bool { return strings.HasPrefix(f.SHA256, builtIn) || f.Name == "canary.gguf" }
	if named || b.Precision.Parameters == firstCanaryParameters || slices.ContainsFunc(b.Files, isCanary) {
		b.Canary = builtIn
	}
}

// DoubtCanary is for a baseline of an earlier canary, and a target that may serve either that one or today's.
func (b *Baseline) DoubtCanary() { b.Caveat = history.EitherCanary }

// KeepOnlyVerdicts is for a baseline of an earlier canary, and a target that serves today's, which need not know the old wording.
func (b *Baseline) KeepOnlyVerdicts() {
	b.Caveat, b.Answers, b.Files, b.Precision = history.OtherCanary, nil, nil, history.Precision{}
	for i := range b.Cases {
		b.Cases[i].Questions = nil
	}
}
