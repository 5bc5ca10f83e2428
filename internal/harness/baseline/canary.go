package baseline

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

// The canary of the runs and baselines that name none.
const firstCanary = "71191d4ebab8"

// canaryMarks are the ways to tell one of the built-in models.
type canaryMarks struct {
	// names are what servers call it, or the ends of that. Its GGUF files are among them.
	names []string
	// parameters has the count with an MTP head, and without.
	parameters []int64
}

var (
	denseMarks  = canaryMarks{[]string{"canary", "canary:latest", "canary.gguf", "canary-model"}, []int64{1050240}}
	hybridMarks = canaryMarks{[]string{"canary-hybrid", "canary-hybrid:latest", "hybrid.gguf", "without-mtp.gguf", "canary-model/hybrid"}, []int64{3809536, 3377728}}
)

// noteCanary sets Canary if the model seems to have been a canary. The digests are those of the inferdiff which made the
// baseline, and "" if it gave none.
func (b *Baseline) noteCanary(dense, hybrid, model string) {
	switch dense = cmp.Or(dense, firstCanary); {
	case b.isOf(dense, denseMarks, model):
		b.Canary = dense
	case hybrid != "" && b.isOf(hybrid, hybridMarks, model):
		b.Canary = hybrid
	}
}

func (b *Baseline) isOf(digest string, marks canaryMarks, model string) bool {
	// A deployment of a real model may be called that too.
	const mostParameters, mostBytes = 10e6, 20e6
	named := func(name string) bool {
		return slices.ContainsFunc(marks.names, func(end string) bool { return strings.HasSuffix("/"+path.Clean(name), "/"+end) })
	}
	return named(model) && b.Precision.Parameters < mostParameters || slices.Contains(marks.parameters, b.Precision.Parameters) ||
		slices.ContainsFunc(b.Files, func(f history.File) bool {
			return strings.HasPrefix(f.SHA256, digest) || named(f.Name) && f.Size < mostBytes
		})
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
