package runner

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
)

// flushFor makes the cache cold for those of a batch that ask for it, and notes in each how that went.
func (t *target) flushFor(ctx context.Context, batch []planned) {
	// Emptying the cache slows all the server's users, and the bypass only us.
	mayEmpty := t.given.Start != nil || t.given.Declared.Dedicated
	emptied := mayEmpty && slices.ContainsFunc(batch, func(next planned) bool { return next.flush }) && t.Client.Flush(ctx)
	for i := range batch {
		switch next := &batch[i]; {
		case !next.flush:
		case emptied:
			next.Flush = history.Emptied
		case t.Bypass != nil && !gjson.GetBytes(next.Request, t.Bypass.Key).Exists():
			next.Flush, next.Request = history.Bypassed, t.Bypass.AddTo(next.Request)
		default:
			next.Flush = history.NotFlushed
		}
	}
}
