package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/device"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

const (
	// autoCacheTokens covers the built-in scenarios' longest prompts. A GPU that the server under test has mostly filled
	// is passed over at once, which spares loading the model twice.
	autoCacheTokens = 8192
	// leastCacheTokens is what any other device must have room for beside the weights.
	leastCacheTokens = 2048
	// mostParametersOnCPU is the size above which a reference prefers a GPU layer by layer, which only scores, to the CPU
	// with the model in memory, which also writes replies. A run would there take hours, against minutes.
	mostParametersOnCPU = 16e9
)

// network is a *model.Model or a *model.Layered.
type network interface {
	Config() nn.Config
	Backend() string
	QuantizesActivations() bool
	Close()
}

// placement is a model on a device.
type placement struct {
	network       network
	onGPUByChoice bool
	passedOver    []error
	tooLarge      error
}

// place loads a model on the best device that the options allow. It runs layer by layer only if no GPU can hold it whole.
func place(ctx context.Context, source *checkpoint.Checkpoint, name string, options Options) (p placement, err error) {
	type opener = func() (kernels.Backend, error) // nil for the CPU
	settings := func(open opener, task string) model.Options {
		settings := model.Options{
			Open: open, Threads: options.Threads, CacheTokens: leastCacheTokens, Head: options.Draft == DraftMTP,
			Progress: func(done, total int64) { options.Progress(task+" "+name, done, total) },
		}
		if p.onGPUByChoice = open != nil && options.Device == device.Auto; p.onGPUByChoice {
			settings.CacheTokens = autoCacheTokens
		}
		return settings
	}
	tooLargeFor := map[bool]error{} // by whether that is a GPU
	const aGPU, theCPU = true, false
	loadWhole := func(open opener) (err error) {
		if p.network, err = model.Load(ctx, source, settings(open, "loading")); errors.Is(err, model.ErrTooLarge) {
			tooLargeFor[open != nil] = err
		}
		return err
	}

	if !options.LayerByLayer {
		p.passedOver, err = device.This.Use(options.Device, func(open opener) error {
			if open == nil && tooLargeFor[aGPU] != nil && options.IsReference && source.Parameters() > mostParametersOnCPU {
				return tooLargeFor[aGPU]
			}
			return loadWhole(open)
		})
		if !errors.Is(err, model.ErrTooLarge) {
			return p, err
		}
	}
	p.passedOver, err = device.This.Use(options.Device, func(open opener) (err error) {
		if open == nil && !options.LayerByLayer && tooLargeFor[theCPU] == nil {
			if err := loadWhole(nil); !errors.Is(err, model.ErrTooLarge) {
				return err
			}
		}
		p.network, err = model.LoadLayered(ctx, source, settings(open, "checking"))
		switch why := tooLargeFor[open != nil]; {
		case err == nil:
			p.tooLarge = why
		case why != nil && errors.Is(err, model.ErrBackend):
			return fmt.Errorf("%w; %w", why, err) // The first names the limit.
		}
		return err
	})
	return p, err
}
