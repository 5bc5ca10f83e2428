package selftest

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/inferdiff/inferdiff/history"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/puppet"
)

// compressionThreshold lies between the core suite's two long lengths.
const compressionThreshold = engine.FaultCompressAbove

// SetUp is a healthy way to run the engine.
type SetUp struct {
	Name, Description string

	options engine.Options
	// busy has another client send requests all the while, so that those under test are batched with them.
	busy bool
	// cases are filters, or nil for the whole suite.
	cases []string
}

// SetUps lists the healthy set-ups.
func SetUps() []SetUp {
	hybridMTP := engine.Options{Weights: canary.HybridName, Draft: engine.DraftMTP}
	return []SetUp{
		{"speculation", "n-gram and draft-model speculation, verified as a chain", engine.Options{NGram: true, Draft: canary.Name}, false, nil},
		{"batching", "requests batched with those of another client", engine.Options{}, true, nil},
		{"q8_0-cache", "keys and values rounded to q8_0", engine.Options{KV: "q8_0"}, false, nil},
		{"compression", fmt.Sprintf("prompts compressed above %d tokens", compressionThreshold), engine.Options{CompressAbove: compressionThreshold}, false, nil},
		{"puppet", "the built-in puppet, with n-gram speculation", engine.Options{Weights: puppet.Name, NGram: true}, false, nil},
		{"everything", "tree speculation, batching, a q8_0 cache and compression", engine.Options{
			NGram: true, Draft: canary.Name, DraftTree: 8, KV: "q8_0", CompressAbove: compressionThreshold,
		}, true, nil},
		{"hybrid", "recurrent layers and experts, batched", engine.Options{Weights: canary.HybridName}, true, nil},
		{"hybrid-mtp", "the same, drafting with the MTP head, which must change no bit", hybridMTP, true, nil},
		{"hybrid-mtp-short", "that, alone, on short cases of the scenarios that catch the hybrid's faults", hybridMTP, false, []string{
			"spec-rollback", "spec-head", "state-forks", "state-slots", "fidelity/short", "eos-overrun/easy/plain", "tool-leakage/short",
		}},
	}
}

// declared is what the engine's operator would say of it.
func (t Trial) declared() history.Declared {
	return history.Declared{KVCache: t.SetUp.options.KV, CompressionThreshold: cmp.Or(t.SetUp.options.CompressAbove, t.Fault.CompressAbove)}
}

// keepBusy sends short requests until the context ends. Their replies do not matter.
func keepBusy(ctx context.Context, url string) {
	// Long enough to leave most of the core to the trial, and short enough to overlap with most of its requests.
	const pause = 15 * time.Millisecond
	for n := 0; ctx.Err() == nil; n++ {
		body := fmt.Sprintf(`{"messages":[{"role":"user","content":"What is %d + %d?"}],"seed":%d,"max_tokens":24}`, 1+n%9, 1+n/9%9, n)
		_, _ = chat(ctx, url, body)
		time.Sleep(pause)
	}
}
