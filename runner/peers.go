package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/runner/internal/peer"
	"github.com/inferdiff/inferdiff/runner/internal/store"
	"github.com/inferdiff/inferdiff/scenarios"
)

// witness is a reference of any kind, as the oracles' needs are met from it.
type witness interface {
	answer(ctx context.Context, request []byte) (history.Response, error)
	replay(ctx context.Context, s *history.Sample, declared history.Declared) (*history.Replay, error)
	// trim keeps a soak's memory constant.
	trim()
}

// livePeer is a server that is trusted.
type livePeer struct {
	*target
	answers map[string]history.Response
	// cannotScore is set once its scoring routes have been tried in vain.
	cannotScore bool
}

// meetPeer starts the reference server if it is ours to start. The caller must stop it.
func (s *session) meetPeer(ctx context.Context) (err error) {
	if s.peer, err = s.newPeer(); err != nil {
		return err
	}
	t := s.peer.target
	if t.given.Start != nil {
		if err := s.start(ctx, t); err != nil {
			s.stop(t)
			return s.withLogTail(t, fmt.Errorf("the reference, %s, did not start: %w", t.Name, err))
		}
	}
	s.Progress.Status("probing " + t.Name)
	if err := t.probe(ctx, cmp.Or(t.given.Model, s.Model)); err != nil {
		return fmt.Errorf("the reference: %w", err)
	}
	s.run.Reference = describePeer(t.Name, history.Peer{Server: strings.TrimSpace(t.Server + " " + t.Version), Logprobs: t.Logprobs}, t.Precision)
	return nil
}

func (o Options) newPeer() (*livePeer, error) {
	t, err := o.newTarget(*o.Peer)
	return &livePeer{target: t, answers: map[string]history.Response{}}, err
}

func describePeer(name string, kind history.Peer, precision history.Precision) *history.Reference {
	return &history.Reference{Path: name, Peer: &kind, Precision: precision, StopTokens: []history.Token{peer.EndOfTurn}}
}

func (p *livePeer) send(ctx context.Context, request []byte) (history.Response, error) {
	request = history.Essentials(request)
	response := p.client.Chat(ctx, p.adapt(scenarios.Request{Body: request, Logprobs: true, Literal: true}, history.ReadRequest(request)))
	if response.Failure != nil {
		return history.Response{}, fmt.Errorf("the reference, %s: %w", p.Name, response.Failure)
	}
	return recorded(response), nil
}

func (p *livePeer) answer(ctx context.Context, request []byte) (_ history.Response, err error) {
	key := requestKey(request)
	if _, known := p.answers[key]; !known {
		if p.answers[key], err = p.send(ctx, request); err != nil {
			delete(p.answers, key)
		}
	}
	return p.answers[key], err
}

// resend asks for a request that the target refused in its own mode, which may be what was refused.
func (p *livePeer) resend(ctx context.Context, s *history.Sample) (history.Response, error) {
	request, _ := sjson.SetBytes(history.Essentials(s.Request), "stream", true) // The path is valid.
	if gjson.GetBytes(s.Request, "logprobs").Bool() {
		request, _ = sjson.SetBytes(request, "logprobs", true)
	}
	response := p.client.Chat(ctx, p.adapt(scenarios.Request{Body: request, Literal: true}, s.Asked))
	if response.Failure != nil {
		return history.Response{}, fmt.Errorf("the reference, %s: %w", p.Name, response.Failure)
	}
	return recorded(response), nil
}

func (p *livePeer) replay(ctx context.Context, s *history.Sample, _ history.Declared) (*history.Replay, error) {
	if !p.Logprobs || !s.Asked.Greedy() {
		return peer.Diverge(s, peer.Answer{}), nil
	}
	response, err := p.answer(ctx, s.Request)
	if err != nil {
		return nil, err
	}
	theirs := response.Read()
	if !p.cannotScore && peer.CanScore(s, theirs) {
		tokens := slices.Concat(theirs.PromptTokenIDs, s.Reply.TokenIDs)
		scored := p.client.Score(ctx, p.Model, tokens, max(p.TopLogprobs, 2))
		if scores := wire.ReadRankedScores(scored.Status, scored.Body, len(tokens)); scores == nil {
			p.cannotScore = true
		} else if replay := peer.FromScores(s, theirs, scores[len(theirs.PromptTokenIDs):]); replay != nil {
			return replay, nil
		}
	}
	again, err := p.send(ctx, s.Request)
	answer := peer.AnswerOf(theirs)
	answer.NoteRepeat(peer.AnswerOf(again.Read()))
	return peer.Diverge(s, answer), err
}

func (p *livePeer) trim() { clear(p.answers) }

const notRecorded = "the baseline has no reply to this request"

func (b *Baseline) answer(_ context.Context, request []byte) (history.Response, error) {
	if answer, known := b.recorded.Answers[requestKey(request)]; known {
		return answer.Response(), nil
	}
	return history.Response{Failure: &history.Failure{Kind: "not recorded", Message: notRecorded}}, nil
}

func (b *Baseline) replay(_ context.Context, s *history.Sample, _ history.Declared) (*history.Replay, error) {
	if answer, known := b.recorded.Answers[requestKey(s.Request)]; known {
		return peer.Diverge(s, answer), nil
	}
	return &history.Replay{Exchange: s.Number, Problem: notRecorded}, nil
}

func (*Baseline) trim() {}

// takesTurns reports whether the reference server must have ended before a target starts.
func (o Options) takesTurns() bool {
	return o.Peer != nil && o.Peer.Start != nil && !o.Together && slices.ContainsFunc(o.Targets, func(t Target) bool { return t.Start != nil })
}

// recordPeer runs the cases on the reference server alone, and returns the options with that run as their baseline.
func (o Options) recordPeer(ctx context.Context) (_ Options, err error) {
	if o.Dir, err = store.MakeFolder(o.Dir, time.Now()); err != nil {
		return o, err
	}
	first := o
	first.Targets, first.Peer, first.Record, first.Dir = []Target{*o.Peer}, nil, true, filepath.Join(o.Dir, store.ReferenceFolder)
	first.KnownFailing, first.Observe, first.isReference = nil, nil, true
	if _, err := Run(ctx, first); err != nil {
		return o, errors.New("the reference: " + err.Error())
	}
	recorded, err := distil(first.Dir)
	o.Baseline, o.Peer = &Baseline{o.Peer.Name, recorded}, nil
	return o, err
}
