package resume

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"reflect"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/compare"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
)

const (
	// askedAgain is how many of a case's requests a server must answer as before, for the case to be kept.
	askedAgain = 3
	// cacheNoise is how far, in nats, a server's cache and batches may move a likely token. llama.cpp's move it by up to 0.2.
	cacheNoise = 0.3
	// unmoved is a shift that leaves no doubt.
	unmoved = 0.03
)

// tellingSamples picks the greedy exchanges of a case that say most about a server: those with logprobs, then the longest.
// Each step and variant has its turn before any has a second.
func tellingSamples(samples []*history.Sample) []*history.Sample {
	usable := slices.DeleteFunc(slices.Clone(samples), func(s *history.Sample) bool {
		return !s.Asked.Greedy() || s.Headers != nil || s.Abandoned || s.Response.Failure != nil || s.Reply.Error != nil || !s.Reply.Answered
	})
	const logprobWeight = 100
	weight := func(s *history.Sample) int {
		return logprobWeight*len(s.Reply.Logprobs) + len(s.Reply.Content) + len(s.Reply.Reasoning)
	}
	slices.SortStableFunc(usable, func(a, b *history.Sample) int { return weight(b) - weight(a) })
	var picked []*history.Sample
	for _, varied := range []bool{true, false} {
		for _, s := range usable {
			alike := func(p *history.Sample) bool {
				return bytes.Equal(p.Request, s.Request) || varied && p.Step == s.Step && p.Variant == s.Variant
			}
			if len(picked) < askedAgain && !slices.ContainsFunc(picked, alike) {
				picked = append(picked, s)
			}
		}
	}
	return picked
}

// howSetUpDiffers says what shows of a change without asking for any reply, or returns "".
func howSetUpDiffers(then, now history.Target) string {
	var was, is any
	_, _ = json.Unmarshal(then.Settings, &was), json.Unmarshal(now.Settings, &is) // A server may report none.
	switch {
	case then.LaunchDigest != "" && then.LaunchDigest != now.LaunchDigest:
		return "its command, or a file that the command names, has changed"
	case !reflect.DeepEqual(was, is):
		return "it reports other settings"
	}
	return ""
}

// likeness is how a reply compares with the one that the same request got before.
type likeness int

const (
	repeated likeness = iota
	// near is a reply whose logprobs moved a little, or that parts at a near tie. One server may do that, and so may a subtle fault.
	near
	different
)

// askAgain sends the request of an earlier exchange.
func askAgain(ctx context.Context, t *endpoint.Endpoint, s *history.Sample) likeness {
	t = t.Via(s.Response.API)
	reply := t.Chat(ctx, s.Sent()).Read()
	then, now := compare.AnswerOf(s.Reply), compare.AnswerOf(reply)
	shift := largestShift(then.Steps, now.Steps)
	if reply.Error != nil || !reply.Answered || then.PromptTokens != now.PromptTokens || (then.Steps == nil) != (now.Steps == nil) || shift > cacheNoise {
		return different
	}
	steps := now.Steps
	if then.Steps, now.Steps = nil, nil; reflect.DeepEqual(then, now) {
		if shift > unmoved {
			return near
		}
		return repeated
	}
	if now.Steps = steps; steps == nil && t.Logprobs {
		now = compare.AnswerOf(t.Chat(ctx, t.WithLogprobs(s.Sent())).Read())
	}
	if positions := compare.Diverge(s, now).Positions; len(positions) > 0 {
		last := positions[len(positions)-1]
		if last.Emitted.ID != last.Top[0].ID && math.Abs(float64(last.Top[0].Logprob-last.Emitted.Logprob)) < cacheNoise {
			return near
		}
	}
	return different
}

// largestShift looks at the logprobs of the emitted tokens, as far as those are the same.
func largestShift(then, now []compare.Step) (shift float64) {
	for i := range min(len(then), len(now)) {
		was, is := then[i][0], now[i][0]
		if was.Text != is.Text {
			break
		}
		// A step without rivals may hold a placeholder, as a drafted token's does.
		if len(then[i]) > 1 && len(now[i]) > 1 {
			shift = max(shift, math.Abs(float64(was.Logprob-is.Logprob)))
		}
	}
	return shift
}
