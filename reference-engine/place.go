package engine

import (
	"context"
	"errors"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/device"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

const (
	// autoCacheTokens covers the built-in scenarios' longest prompts. A GPU that the server under test has mostly filled
	// is passed over at once, which spares loading the model twice.
	autoCacheTokens = 8192
	// leastCacheTokens is what any other device must have room for beside the weights.
	leastCacheTokens = 2048
	// mostParametersOnCPU is the size above which a GPU layer by layer, which only scores, is preferred to the CPU with
	// the model in memory, which also writes replies. A run would there take hours, against minutes.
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

// place loads a model on the best device that the options allow, whole if it fits, and else to run layer by layer.
func place(ctx context.Context, source *checkpoint.Checkpoint, name string, options Options) (p placement, err error) {
	p.passedOver, err = device.This.Use(options.Device, func(open func() (kernels.Backend, error)) (err error) {
		settings := model.Options{
			Open: open, Threads: options.Threads, CacheTokens: leastCacheTokens, Head: options.Draft == DraftMTP,
			Progress: func(done, total int64) { options.Progress("loading "+name, done, total) },
		}
		if p.onGPUByChoice = open != nil && options.Device == device.Auto; p.onGPUByChoice {
			settings.CacheTokens = autoCacheTokens
		}
		if !options.LayerByLayer {
			p.network, err = model.Load(ctx, source, settings)
			if !errors.Is(err, model.ErrTooLarge) || p.onGPUByChoice && suitsCPU(source) {
				return err
			}
			p.tooLarge = err
		}
		settings.Progress = func(done, total int64) { options.Progress("checking "+name, done, total) }
		p.network, err = model.LoadLayered(ctx, source, settings)
		return err
	})
	return p, err
}

func suitsCPU(source *checkpoint.Checkpoint) bool {
	var size int64
	for _, tensor := range source.Tensors() {
		size += tensor.Size
	}
	return source.Parameters() <= mostParametersOnCPU && size+size/4 <= cpu.Room()
}
