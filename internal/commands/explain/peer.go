package explain

import (
	"bytes"
	"context"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/modelfiles"
	"github.com/inferdiff/inferdiff/oracles"
)

// This file holds the target against what a reference server, or that of a baseline, said it had loaded.

// peer is nil unless the reference was a server or a baseline.
func (f *failure) peer() *history.ReferenceServer {
	if f.Reference == nil {
		return nil
	}
	return f.Reference.Server
}

// peerLab replays on the reference server's own file. It returns nil unless that is here, and gives the reference's
// replies, which flags of the server's may have changed. replaced says that the target has loaded another file.
func peerLab(ctx context.Context, o Options, f *failure) (_ *lab, replaced bool) {
	if f.peer() == nil {
		return nil, false
	}
	o.Status("looking for the reference's file")
	path, replaced := modelfiles.Find(ctx, f.peer().GGUF, f.Target, f.started())
	if path == "" {
		return nil, replaced
	}
	// Nobody asked for these weights, so it is no error if the engine cannot load them.
	l, _ := openLab(ctx, o, &history.Case{Target: f.Target, Reference: &history.Reference{Path: path}})
	if l == nil || !l.agreesWithPeer(ctx, f.whole) {
		return nil, replaced
	}
	return l, false
}

// agreesWithPeer reports whether the engine has the reference server's counts and logprobs, in most of a few replies.
func (l *lab) agreesWithPeer(ctx context.Context, whole *history.Case) bool {
	const mostAsked = 3
	weighed := slices.DeleteFunc(slices.Clone(whole.Samples), func(s *history.Sample) bool {
		return s.Replay == nil || s.Replay.PromptTokens == 0 || s.Replay.PromptTokens > longPrompt || s.Asked.RendersFreely()
	})
	replayed, _ := l.replayAll(ctx, weighed[:min(len(weighed), mostAsked)], hypothesis{}) // After an error there are none.
	agreeing := 0
	for _, r := range replayed {
		peer := weighed[slices.IndexFunc(weighed, func(s *history.Sample) bool { return s.Response.Started.Equal(r.Response.Started) })].Replay
		claimed := l.measure([]replayedSample{{Sample: withReplay(r.Sample, withClaimsOf(peer, r.Replay))}})
		if peer.PromptTokens == len(r.prompt) && !claimed[0].WrongLogprobs() {
			agreeing++
		}
	}
	return 2*agreeing > len(replayed)
}

// withClaimsOf puts a reference server's logprobs in place of the target's, for as long as the two wrote the same.
// That server's positions leave out markup.
func withClaimsOf(peer, own *history.Replay) *history.Replay {
	changed, theirs := *own, peer.Positions
	changed.Positions = slices.Clone(own.Positions)
	for i := range changed.Positions {
		p := &changed.Positions[i]
		if p.Claims = nil; len(theirs) == 0 || !bytes.Equal(theirs[0].Top[0].Bytes, p.Emitted.Bytes) {
			continue
		}
		for _, token := range theirs[0].Top {
			if j := slices.IndexFunc(p.Top, func(t history.Scored) bool { return bytes.Equal(t.Bytes, token.Bytes) }); j >= 0 {
				p.Claims = append(p.Claims, history.Claim{Scored: p.Top[j], Claimed: token.Logprob})
			}
		}
		theirs = theirs[1:]
	}
	return &changed
}

// otherFile is the diagnosis of wrong logprobs after the right prompts, if the target's file is not the baseline's.
func (f *failure) otherFile() oracles.Diagnosis {
	if !f.replaced || f.Allows(oracles.Parser) || f.Allows(oracles.StopLogic) {
		return oracles.Diagnosis{}
	}
	return diagnosis(oracles.Weights, "%s, and the server's file is not the baseline's, though it has the same size", f.Reason)
}

// otherTemplate is the diagnosis of miscounted prompts, if the server shows another template than the reference.
func (f *failure) otherTemplate() oracles.Diagnosis {
	if !f.Leaves(oracles.Template, oracles.Tokenizer) || f.Target.TemplateDigest == "" {
		return oracles.Diagnosis{}
	}
	if ours := f.referenceTemplate(); ours == "" || ours == f.Target.TemplateDigest {
		return oracles.Diagnosis{}
	}
	return diagnosis(oracles.Template, "%s, and the server shows another chat template than the reference has", f.Reason)
}

// referenceTemplate is a digest, or "".
func (f *failure) referenceTemplate() string {
	switch {
	case f.peer() != nil && f.peer().TemplateDigest != "":
		return f.peer().TemplateDigest
	case f.weights != "":
		return modelfiles.TemplateDigest(f.weights)
	case f.Reference != nil && f.Reference.Server == nil:
		return modelfiles.TemplateDigest(f.Reference.Path)
	}
	return ""
}
