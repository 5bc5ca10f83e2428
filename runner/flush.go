package runner

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/scenarios"
)

// bypass is a request field that keeps a prompt from being found in the prefix cache.
type bypass struct {
	key   string
	value func() string
}

var bypasses = []bypass{
	{"cache_prompt", func() string { return "false" }},
	{"cache_salt", func() string { return strconv.Quote(rand.Text()) }},
}

func (b *bypass) addTo(request []byte) []byte {
	request, _ = sjson.SetRawBytes(request, b.key, []byte(b.value())) // The keys and the values are ours.
	return request
}

// learnToBypass looks for a field that turns a warm prompt cold. Servers ignore those that they
// do not know, so only the count of cached tokens can tell.
func (t *target) learnToBypass(ctx context.Context) {
	request := question(scenarios.Filler(), 1, "")
	t.ask(ctx, request)
	if warm := recorded(t.ask(ctx, request)).Read().Usage; warm == nil || warm.CachedTokens == 0 {
		return
	}
	for _, b := range bypasses {
		if usage := recorded(t.ask(ctx, b.addTo(request))).Read().Usage; usage != nil && usage.CachedTokens == 0 {
			t.bypass = &b
			return
		}
	}
}

// flushFor makes the cache cold for those of a batch that ask for it, and notes in each how that went.
func (t *target) flushFor(ctx context.Context, batch []planned) {
	// Emptying the cache slows all the server's users, and the bypass only us.
	mayEmpty := t.given.Start != nil || t.given.Declared.Dedicated
	emptied := mayEmpty && slices.ContainsFunc(batch, func(next planned) bool { return next.flush }) && t.client.Flush(ctx)
	for i := range batch {
		switch next := &batch[i]; {
		case !next.flush:
		case emptied:
			next.Flush = history.Emptied
		case t.bypass != nil && !gjson.GetBytes(next.Request, t.bypass.key).Exists():
			next.Flush, next.Request = history.Bypassed, t.bypass.addTo(next.Request)
		default:
			next.Flush = history.NotFlushed
		}
	}
}
