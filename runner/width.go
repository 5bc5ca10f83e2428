package runner

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/scenarios"
)

// DefaultParallel is the most requests that "inferdiff run" has in flight, unless it is told otherwise.
const DefaultParallel = 32

const (
	// few is the size of the first crowd, which a server with one slot has to sit through.
	few = 4
	// leastGain is the speed-up that is worth more load.
	leastGain = 1.3
	// engineWidth is the bundled engine's batch.
	engineWidth = 8
)

// gain is how many times sooner a crowd was answered than its requests would be one by one.
var gain = func(count int, alone, together time.Duration) float64 {
	// Below this, the whole suite takes seconds, and timings are noise.
	const worthWaiting = 20 * time.Millisecond
	if alone < worthWaiting {
		return 1
	}
	return float64(count) * min(1, alone.Seconds()/together.Seconds())
}

// capacity is what a server has shown of how it takes load, besides its line's limits.
type capacity struct {
	// cachesBySlot is set if requests in flight together each read a shared prefix anew.
	cachesBySlot bool
	// draftsOnlyAlone is set if load turns its speculation off, and so would hide the faults of that.
	draftsOnlyAlone bool
	// mayBeDamaged is set once a long case has failed under load, which costs a further restart.
	mayBeDamaged bool
	// troubled has the scenarios whose other cases would likely run twice too, on a server where load saves little.
	troubled []string
}

func (c capacity) takesPadding(s scenarios.Case) bool {
	return (!c.cachesBySlot || !s.Padded()) && (!c.mayBeDamaged || !s.MayPoison)
}

// measureIfOfUse finds the width when the first case comes that could use it.
func (c *caseRun) measureIfOfUse(ctx context.Context) error {
	t := c.target
	if c.isHeldBack() || !c.mayOverlap() {
		return nil
	}
	if t.line.limits.width == 0 {
		padded := slices.ContainsFunc(c.later, func(other *caseRun) bool { return other.scenario.Independent && other.scenario.Padded() })
		probes, crash, err := t.measure(ctx, padded || c.scenario.Padded())
		for i := 0; i < len(probes) && ctx.Err() == nil; i++ {
			if err := c.recorder.Record(history.Event{Target: t.Name, Probe: &probes[i]}); err != nil {
				return err
			}
		}
		if err == nil && crash != nil {
			_, err = c.report(crash)
		}
		if err != nil {
			return err
		}
	}
	if t.peer != nil && t.peer.line.limits.width == 0 && c.scenario.Traffic() > 0 {
		_, _, err := t.peer.measure(ctx, false)
		return err
	}
	return nil
}

// survey loads a server with requests whose replies are no evidence, so that it does no harm if it breaks them.
type survey struct {
	*target
	probes []history.Probe
	// broke is the size of a crowd that did not get its replies, or 0, and broken one of its requests.
	broke  int
	broken history.Probe
}

// measure sets the line's limits, and returns the requests that they were learnt from, and the crash if they killed a launched server.
func (t *target) measure(ctx context.Context, padded bool) (_ []history.Probe, crash *history.Crash, _ error) {
	if t.given.InProcess {
		t.line.setLimits(limits{width: min(t.parallel, engineWidth)})
		return nil, nil, nil
	}
	t.line.quiet()
	t.progress.Status("finding how many requests " + t.Name + " takes at once")
	s := &survey{target: t}
	found := limits{width: s.width(ctx)}
	t.cachesBySlot = gjson.GetBytes(t.Settings, "total_slots").Int() > 1 || found.width > 1 && padded && t.Usage && !s.sharesPrefixes(ctx, min(found.width, few))
	if t.cachesBySlot {
		found.room = t.Window() // The slots may have one context between them.
	}
	if s.broke > 0 && showsDeath(t.askTrivial(ctx)) && ctx.Err() == nil {
		how := fmt.Sprintf("stopped answering when it was sent %d requests at once", s.broke)
		if found.width = 1; t.given.Start == nil {
			return s.probes, nil, fmt.Errorf("%s %s; restart it, and pass --parallel 1", t.Name, how)
		}
		suspect := history.Exchange{Request: s.broken.Request, Response: s.broken.Response, InFlight: s.broke}
		crash = &history.Crash{How: "the server " + how, ByServer: true, Suspects: []history.Candidate{{Exchange: suspect}}}
		crash.Log, crash.LogTail = t.process.Log()
		t.process.Crashed("it " + how)
		t.process.RestartIfNeeded(ctx)
	}
	if t.line.setLimits(found); found.width > 1 {
		t.progress.Println(fmt.Sprintf("sending %s up to %d requests at once", t.Name, found.width))
	}
	return s.probes, crash, ctx.Err()
}

// width grows a crowd for as long as that saves time, and every reply is whole.
func (s *survey) width(ctx context.Context) int {
	const prompt = "Repeat this three times: one two three, one two three, one two three."
	solo, alone, whole := s.crowd(ctx, 1, "", prompt, s.Streaming)
	if !whole || gain(few, alone, alone) < leastGain {
		return 1
	}
	s.ReadsCounters = s.ReadsCounters && solo[0].Reply.Drafts == nil
	width, best := 1, 1.0
	for _, count := range slices.Compact([]int{min(few, s.parallel), s.parallel}) {
		crowd, together, whole := s.crowd(ctx, count, "", prompt, s.Streaming)
		// llama-cpp-python ends the stream in flight, with no error, when another request comes.
		cut := func(one *history.Sample) bool {
			return one.Reply.FinishReason == "" && solo[0].Reply.FinishReason != "" || len(one.Reply.Defects) > len(solo[0].Reply.Defects)
		}
		gained := gain(count, alone, together)
		if !whole || slices.ContainsFunc(crowd, cut) || gained < leastGain*best {
			break
		}
		drafted := slices.DeleteFunc(crowd, func(one *history.Sample) bool { return !one.Reply.Speculated })
		if solo[0].Reply.Speculated && 2*len(drafted) <= count {
			if s.draftsOnlyAlone = width == 1; !s.draftsOnlyAlone {
				break
			}
		}
		// A short queue keeps every slot busy.
		const perSlot = 3
		if width, best = min(count, int(math.Ceil(perSlot*gained))), gained; 2*gained <= float64(count) {
			break
		}
	}
	return width
}

// sharesPrefixes is false if some of a crowd find a long prefix cached and others do not. With no cache, or none that shows, it is true.
func (s *survey) sharesPrefixes(ctx context.Context, count int) bool {
	const prompt = "Go on."
	s.crowd(ctx, 1, scenarios.Filler(), prompt, false)
	crowd, _, whole := s.crowd(ctx, count, scenarios.Filler(), prompt, false)
	warm := slices.DeleteFunc(crowd, func(one *history.Sample) bool {
		return one.Reply.Usage == nil || 2*one.Reply.Usage.CachedTokens <= one.Reply.Usage.PromptTokens
	})
	return whole && (len(warm) == 0 || len(warm) == count)
}

// crowd sends requests at once. A number after the prefix keeps the rest of each prompt from the cache.
func (s *survey) crowd(ctx context.Context, count int, prefix, prompt string, streamed bool) (replies []*history.Sample, took time.Duration, whole bool) {
	const replyTokens = 16
	probes, more := make([]history.Probe, count), map[bool]string{true: `,"stream":true`}[streamed]
	var flying sync.WaitGroup
	started := time.Now()
	for i := range probes {
		question := endpoint.Question(fmt.Sprintf("%s%d. %s", prefix, 10+len(s.probes)+i, prompt), replyTokens, more)
		probes[i].Request = s.Adapt(scenarios.Request{Body: s.Form.Fit(question)}, history.Request{Stream: streamed})
		flying.Go(func() { probes[i].Response = endpoint.Recorded(s.Client.Impatient().Chat(ctx, probes[i].Request)) })
	}
	flying.Wait()
	took, whole, s.probes = time.Since(started), true, append(s.probes, probes...)
	for _, probe := range probes {
		if replies = append(replies, probe.Sample()); !isWhole(probe.Response) {
			whole, s.broken = false, probe
		}
	}
	if !whole && count > 1 {
		s.broke = count
	}
	return replies, took, whole
}
