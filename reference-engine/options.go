package engine

import (
	"fmt"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

// Defaults and limits of Options.
const (
	DefaultCacheBytes  = 512 << 20
	DefaultParallel    = 8
	MaxParallel        = 1024
	DefaultDraftTokens = 4
	MaxDraftTokens     = 64
)

// Options configure Start.
type Options struct {
	Weights string // canary.Name, a folder, a safetensors or GGUF file, or a Hugging Face id
	Port    int    // 0 picks a free one
	Threads int    // 0 uses every core
	// Device is "cpu", "cuda", "opencl", or "auto" for a GPU that works and else the CPU. Empty is "cpu".
	Device string
	// IsReference lets "auto" give up the replies of a large model, for the speed of a GPU that runs it layer by layer.
	IsReference bool
	// LayerByLayer leaves the weights in their files even if they fit the memory. The engine then only scores.
	LayerByLayer bool
	// CacheBytes bounds each model's prefix cache, though the latest sequence always stays. 0 is DefaultCacheBytes.
	CacheBytes int64
	// Parallel is the most requests in a batch, up to MaxParallel. Others wait. 0 is DefaultParallel.
	Parallel int

	// Speculative decoding, which changes no bit of any reply.
	NGram       bool   // draft by copying from earlier in the sequence
	Draft       string // draft with this model, named like Weights; canary.Name is the canary's draft model, and DraftMTP the model's own head
	DraftTokens int    // the longest draft, up to MaxDraftTokens; 0 is DefaultDraftTokens
	DraftTree   int    // verify a tree of up to so many tokens, at most MaxDraftTokens; 0 verifies a chain

	// Lossy features, which change replies but not scoring. Their zero values are off.
	KV            string // round keys and values to "f16", "fp8", "q8_0" or "q4_0"
	Window        int    // attend to only so many of the latest positions
	CompressAbove int    // compress a chat prompt that has more tokens than this

	// Fault names one of Faults, and turns on any feature that it needs. It changes replies but not scoring.
	Fault     string
	FaultRate float64 // the share of requests that it strikes, up to 1; 0 is all
	FaultSeed int64   // decides which those are, by their order of arrival

	// Progress, which may be nil, is told how many bytes have been downloaded or loaded.
	Progress func(task string, done, total int64)
	// Scoring, which may be nil, is told how much is done of the work of scoring some replies layer by layer.
	Scoring func(task string, done, total int64)
	// MovedToCPU, which may be nil, is told why, if a GPU that "auto" chose fails after Start and the CPU takes over.
	MovedToCPU func(cause error)
}

// KnownKV reports whether Options.KV may have the given value.
func KnownKV(name string) bool { return model.CacheType(name).Known() }

func (o Options) check() error {
	for _, count := range []struct {
		name        string
		value, most int
	}{
		{"Parallel", o.Parallel, MaxParallel},
		{"DraftTokens", o.DraftTokens, MaxDraftTokens},
		{"DraftTree", o.DraftTree, MaxDraftTokens},
		{"Window", o.Window, math.MaxInt32},
		{"CompressAbove", o.CompressAbove, math.MaxInt32},
	} {
		if count.value < 0 || count.value > count.most {
			return fmt.Errorf("%s must be from 0 to %d, not %d", count.name, count.most, count.value)
		}
	}
	switch {
	case o.CacheBytes < 0:
		return fmt.Errorf("CacheBytes must be at least 0, not %d", o.CacheBytes)
	case !(o.FaultRate >= 0 && o.FaultRate <= 1):
		return fmt.Errorf("FaultRate must be from 0 to 1, not %v", o.FaultRate)
	case !KnownDevice(o.Device):
		return fmt.Errorf("the device must be auto, cpu, cuda or opencl, not %q", o.Device)
	case !KnownKV(o.KV):
		return fmt.Errorf("KV must be f16, fp8, q8_0 or q4_0, not %q", o.KV)
	}
	return nil
}
