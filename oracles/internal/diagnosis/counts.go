package diagnosis

import (
	"cmp"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// count is the length of one prompt on the target and on the reference.
type count struct {
	*history.Sample
	theirs, ours int
}

func (c count) offset() int { return c.theirs - c.ours }
func (c count) gap() int    { return max(c.offset(), -c.offset()) }

// countsOf leaves out the prompts that either side has not counted, and asks the reference for nothing.
func countsOf(v *view.Case, list []*history.Sample) (counts []count) {
	if v.Reference == nil || v.Served.EstimatesCounts() {
		return nil
	}
	for _, s := range list {
		c := count{Sample: s, theirs: replies.PromptCount(s)}
		if s.Replay != nil {
			c.ours = s.Replay.PromptTokens
		}
		if v.HasEngine() {
			c.ours = cmp.Or(c.ours, s.PromptTokens)
		} else if s.ReferenceReply != nil && s.ReferenceReply.Usage != nil {
			c.ours = cmp.Or(c.ours, s.ReferenceReply.Usage.PromptTokens)
		}
		// Some servers leave the tokens that they found in their cache out of the count.
		if usage := s.Reply.Usage; usage != nil && c.theirs+usage.CachedTokens == c.ours {
			c.theirs = c.ours
		}
		if c.theirs > 0 && c.ours > 0 && !v.MayCompress(s) {
			counts = append(counts, c)
		}
	}
	return counts
}

// isOff allows for servers that re-encode tool definitions, which changes up to a third of their tokens.
func (c count) isOff() bool {
	const toolBytesPerToken = 10
	return c.gap() > len(c.Asked.Tools)/toolBytesPerToken && (c.Asked.Effort == "" || c.Asked.Tools != "" && c.offset() < 0)
}

// ofCounts is the diagnosis if most of the wrong replies are to prompts of another length than the reference's.
// A template is off by much the same whatever the text, and a tokenizer by a little that depends on the text.
func ofCounts(v *view.Case, wrong []*history.Sample) Diagnosis {
	// A template can also move a space or a line break at each end of a text.
	const edges, someWords, tokenizerShare = 2, 16, 0.25
	counted := countsOf(v, wrong)
	off := slices.DeleteFunc(slices.Clone(counted), func(c count) bool { return !c.isOff() })
	if 2*len(off) <= len(counted) {
		return Diagnosis{}
	}
	first := slices.MinFunc(off, func(a, b count) int { return a.ours - b.ours })
	alike := countsOf(v, samples.Filter(v.Answered, func(s *history.Sample) bool { return shapeOf(s) == shapeOf(first.Sample) }))
	byOffset := func(a, b count) int { return a.offset() - b.offset() }
	least, most := slices.MinFunc(append(alike, first), byOffset), slices.MaxFunc(append(alike, first), byOffset)
	isCut := -first.offset() > max(someWords, int(tokenizerShare*float64(first.ours)))
	texts := len(samples.ByPrompt(samplesOf(alike)))
	steady := most.offset()-least.offset() <= min(edges, texts-2)
	// A tokenizer that merges badly adds much too, but not the same to every text. A template may drop any amount.
	far := allFar(alike, tokenizerShare) && (most.offset() < 0 || most.offset()-least.offset() <= 2*edges)
	left := suspecting(verdicts.Template, verdicts.Tokenizer)
	switch sameSign := least.offset()*most.offset() > 0; {
	case isCut, first.Asked.Tools == "" && sameSign && min(least.gap(), most.gap()) > edges && (steady || far):
		left = suspecting(verdicts.Template)
	case !sameSign && slices.ContainsFunc(alike, func(c count) bool { return c.offset() == 0 && c.ours >= first.theirs-edges }):
		return suspecting(verdicts.Tokenizer).Because("among conversations of one shape, the count is wrong only for some texts (%d tokens against %d)", first.theirs, first.ours)
	}
	return left.Because("the prompts differ in length (%d tokens against the reference's %d)", first.theirs, first.ours)
}

func allFar(counts []count, share float64) bool {
	return !slices.ContainsFunc(counts, func(c count) bool { return float64(c.gap()) < share*float64(c.ours) })
}

func samplesOf(counts []count) (list []*history.Sample) {
	for _, c := range counts {
		list = append(list, c.Sample)
	}
	return list
}

func shapeOf(s *history.Sample) (shape string) {
	for _, message := range s.Asked.Messages {
		shape += message.Role + " "
	}
	return shape + s.Asked.Effort + s.Asked.Tools
}

// promptsAreCleared reports whether the counts leave the template and the tokenizer no room.
func promptsAreCleared(v *view.Case, wrong []*history.Sample) bool {
	// A server may count a long prompt before it cuts it.
	const mayBeCut = 256
	counted := countsOf(v, wrong)
	return len(counted) > 0 && !slices.ContainsFunc(counted, func(c count) bool { return c.offset() != 0 || c.Asked.RendersFreely() }) &&
		slices.ContainsFunc(counted, func(c count) bool { return c.ours < mayBeCut })
}

// ofMiscounted is for a check of the counts themselves, whose exhibits may be the prompts that are right.
func ofMiscounted(v *view.Case) Diagnosis {
	open := suspecting(verdicts.Template, verdicts.Tokenizer).Because("the server's count of a prompt is not the model's")
	off := slices.DeleteFunc(countsOf(v, v.Answered), func(c count) bool { return !c.isOff() })
	for _, shape := range samples.GroupBy(samplesOf(off), shapeOf) {
		open = open.Refine(ofCounts(v, shape))
	}
	return open
}
