package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	// shortestMeasurement is the fewest tokens worth timing.
	shortestMeasurement = 16
	// warmUpTokens are enough to reach every weight by the code for long prompts.
	warmUpTokens = 48
	// countingPromptLimit bounds the tokens of a decode prompt, at one token a byte and a BOS.
	countingPromptLimit = 32
	// words are common enough to be one token each, after a space, in the usual vocabularies.
	words = `time year people way day man thing woman life child world school state family student group
		country problem hand part place case week company system program question work number night point
		home water room mother area money story fact month book eye job word business side kind head house
		friend father power hour game line end member law car city name team minute idea body back face`
)

type kind int

const (
	prefill kind = iota
	wholeRequest
	decode
)

// comparison holds one measurement's trials in tokens a second, for each side.
type comparison struct {
	kind   kind
	tokens int
	rates  [][]float64 // nil for a side that did not
}

func (c comparison) String() string {
	formats := [...]string{prefill: "prefill of %d", wholeRequest: "prefill of %d, whole request", decode: "decode of %d"}
	return fmt.Sprintf(formats[c.kind], c.tokens)
}

// prompts makes prompts that start differently from the last few dozen, to defeat prefix caches.
type prompts struct {
	words  []string
	random *rand.Rand
	made   int
}

func newPrompts() *prompts {
	return &prompts{words: strings.Fields(words), random: rand.New(rand.NewPCG(1, 2))}
}

func (p *prompts) opening() string {
	p.made++
	return " " + p.words[p.made%len(p.words)]
}

// prose returns a prompt of the given number of one-token words.
func (p *prompts) prose(tokens int) string {
	var text strings.Builder
	text.WriteString(p.opening())
	for range tokens - 1 {
		text.WriteString(" " + p.words[p.random.IntN(len(p.words))])
	}
	return text.String()
}

// counting returns a short prompt that a model continues without end.
func (p *prompts) counting() string { return p.opening() + ": 1, 2, 3, 4, 5, 6," }

// measure runs every measurement on the sides in turn, so that a slow spell hits all alike.
func measure(ctx context.Context, o options, sides []side, status func(string)) ([]comparison, error) {
	source := newPrompts()
	var comparisons []comparison

	shortest := min(slices.Min(o.lengths), warmUpTokens)
	if _, err := askEach(ctx, sides, 0, source.prose(shortest), 2, func(r reply) error { return checkPrefill(r, shortest) }); err != nil {
		return nil, fmt.Errorf("warming up: %w", err)
	}

	// trials gives the sides the same new prompt each time.
	trials := func(c comparison, sides []side, prompt func() string, tokens int, check func(reply) error) ([][]reply, error) {
		replies := make([][]reply, len(sides))
		for trial := range o.trials {
			status(fmt.Sprintf("%s: round %d of %d", c, trial+1, o.trials))
			round, err := askEach(ctx, sides, trial+1, prompt(), tokens, check)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c, err)
			}
			for i, r := range round {
				replies[i] = append(replies[i], r)
			}
		}
		return replies, nil
	}

	for _, length := range o.lengths {
		replies, err := trials(comparison{kind: prefill, tokens: length}, sides, func() string { return source.prose(length) }, 1,
			func(r reply) error { return checkPrefill(r, length) })
		if err != nil {
			return nil, err
		}
		whole := rates(replies, requestRate)
		if o.cpuTime { // The servers' own timers follow the wall clock.
			comparisons = append(comparisons, comparison{prefill, length, whole})
		} else {
			comparisons = append(comparisons, comparison{prefill, length, rates(replies, prefillRate)}, comparison{wholeRequest, length, whole})
		}
	}

	if o.decodeTokens == 0 {
		return comparisons, nil
	}
	c := comparison{decode, o.decodeTokens, make([][]float64, len(sides))}
	decoders := slices.DeleteFunc(slices.Clone(sides), func(s side) bool { return s.onlyPrefill })
	var replies [2][][]reply
	for i, tokens := range []int{1, o.decodeTokens} {
		var err error
		if replies[i], err = trials(c, decoders, source.counting, tokens, func(r reply) error { return checkDecode(r, tokens) }); err != nil {
			return nil, err
		}
	}
	for i, decoder := range decoders {
		c.rates[slices.IndexFunc(sides, func(s side) bool { return s.name == decoder.name })] = decodeRates(replies[0][i], replies[1][i])
	}
	return append(comparisons, c), nil
}

// askEach sends one prompt to each side. The trial's number decides which goes first.
func askEach(ctx context.Context, sides []side, trial int, prompt string, tokens int, check func(reply) error) ([]reply, error) {
	replies := make([]reply, len(sides))
	for turn := range sides {
		i := (trial + turn) % len(sides)
		var err error
		if replies[i], err = sides[i].complete(ctx, prompt, tokens); err == nil {
			err = check(replies[i])
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", sides[i].name, err)
		}
	}
	for i, r := range replies {
		if ours := replies[engine].promptTokens; r.promptTokens != ours {
			return nil, fmt.Errorf("%s counted %d prompt tokens and %s %d", sides[engine].name, ours, sides[i].name, r.promptTokens)
		}
	}
	return replies, nil
}

// checkPrefill refuses a trial that did less work than was asked. It allows for one BOS token.
func checkPrefill(r reply, length int) error {
	if r.promptTokens != length && r.promptTokens != length+1 {
		return fmt.Errorf("read %d prompt tokens, not %d", r.promptTokens, length)
	}
	if r.cachedTokens > r.promptTokens-length {
		return fmt.Errorf("took %d prompt tokens from its cache", r.cachedTokens)
	}
	return nil
}

func checkDecode(r reply, tokens int) error {
	if r.generated != tokens {
		return fmt.Errorf("generated %d tokens, not %d", r.generated, tokens)
	}
	return nil
}

// prefillRate prefers the server's own timer. That spares a peer its overhead for each request,
// while the engine, which reports no timer, pays for all of its own.
func prefillRate(r reply) float64 {
	if r.ownPrefill > 0 {
		return rate(r.promptTokens, r.ownPrefill)
	}
	return requestRate(r)
}

func requestRate(r reply) float64 { return rate(r.promptTokens, r.whole) }

// decodeRates takes from each long reply's time that of the quickest reply of one token, which is all prefill.
func decodeRates(short, long []reply) (rates []float64) {
	prefill := slices.MinFunc(short, func(a, b reply) int { return cmp.Compare(a.whole, b.whole) }).whole
	for _, r := range long {
		rates = append(rates, rate(r.generated-1, r.whole-prefill))
	}
	return rates
}

func rate(tokens int, duration time.Duration) float64 { return float64(tokens) / duration.Seconds() }

func rates(replies [][]reply, of func(reply) float64) [][]float64 {
	result := make([][]float64, len(replies))
	for i := range replies {
		for _, r := range replies[i] {
			result[i] = append(result[i], of(r))
		}
	}
	return result
}
