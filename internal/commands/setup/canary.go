package setup

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/baseline"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

const canaryWeights = "model.safetensors"

// These change whenever the canaries are trained.
var canaryDigest, hybridDigest = digestOf(canary.Model()), digestOf(canary.Hybrid())

func digestOf(folder fs.FS) func() string {
	return sync.OnceValue(func() string {
		weights, _ := fs.ReadFile(folder, canaryWeights) // It is part of the program.
		return history.ShortDigest(weights)
	})
}

// allowForCanary keeps a baseline of use after an upgrade that brought another canary.
func (r *Run) allowForCanary(b *baseline.Baseline) {
	known := slices.DeleteFunc(append([]string{r.setup.Files}, r.weightsOf...), func(path string) bool { return path == "" })
	switch {
	case b.Canary == "" || b.Canary == canaryDigest() || b.Canary == hybridDigest():
	case len(known) == 0:
		b.DoubtCanary()
	case slices.ContainsFunc(known, isTodaysCanary):
		b.KeepOnlyVerdicts()
	}
}

func isTodaysCanary(path string) bool {
	files, _ := canary.Files() // Converting the built-in model cannot fail.
	holds := func(path string, want []byte) bool {
		if info, err := os.Stat(path); err != nil || info.Size() != int64(len(want)) {
			return false
		}
		text, _ := os.ReadFile(path) // The engine reports a file that cannot be read.
		return bytes.Equal(text, want)
	}
	isExported := func(name string) bool {
		return holds(path, files[name]) || holds(filepath.Join(path, canaryWeights), files[name])
	}
	return path == canary.Name || path == canary.HybridName || slices.ContainsFunc([]string{
		canaryWeights, canary.GGUFPath, "hybrid/" + canaryWeights, canary.HybridGGUFPath, canary.HeadlessGGUFPath,
	}, isExported)
}
