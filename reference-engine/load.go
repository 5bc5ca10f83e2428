package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
	"github.com/inferdiff/inferdiff/reference-engine/internal/compress"
	"github.com/inferdiff/inferdiff/reference-engine/internal/device"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/script"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
	_ "github.com/inferdiff/inferdiff/reference-engine/puppet" // for the built-in one's name
)

// loadedModel is what the routes serve, and what must be freed after them.
type loadedModel struct {
	config server.Config
	// One of these is nil.
	model   *boundModel
	layered *layeredModel

	source *checkpoint.Checkpoint // stays open for sweeps, a move to the CPU or the MTP head, and is otherwise nil
	draft  *loadedModel           // nil if there is no draft model

	passedOver []error // why the model is not on a better device
	tooLarge   error   // why it runs layer by layer, unless that was asked for
}

func (l *loadedModel) network() network {
	if l.layered != nil {
		return l.layered.Load()
	}
	return l.model.Load()
}

func (l *loadedModel) close() {
	if l.config.Scheduler != nil {
		l.config.Scheduler.Close()
	}
	l.network().Close()
	if l.source != nil {
		_ = l.source.Close() // It is only read.
	}
	if l.draft != nil {
		l.draft.close()
	}
}

// load reads a model, and sorts any failure into the user's or the machine's.
func load(ctx context.Context, options Options) (*loadedModel, error) {
	if options.Progress == nil {
		options.Progress = func(string, int64, int64) {}
	}
	loaded, err := resolveAndRead(ctx, options)
	if err == nil {
		if err = loaded.addDrafters(ctx, options); err != nil {
			loaded.close()
		}
	}
	switch {
	case err == nil:
		loaded.config.Mode = model.Mode{Cache: model.CacheType(options.KV), Window: options.Window}
		loaded.config.Compression = compress.Above(options.CompressAbove)
		return loaded, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("loading was interrupted: %w", ctx.Err())
	case errors.Is(err, checkpoint.ErrUnavailable), errors.Is(err, model.ErrBackend):
		return nil, err
	}
	return nil, fmt.Errorf("%w: %w", ErrBadWeights, err)
}

func resolveAndRead(ctx context.Context, options Options) (*loadedModel, error) {
	path, err := checkpoint.Resolve(ctx, options.Weights, func(file string, done, total int64) {
		options.Progress("downloading "+file, done, total)
	})
	if err != nil {
		return nil, err
	}
	source, err := checkpoint.Open(path)
	if err != nil {
		return nil, err
	}

	name := options.Weights
	if isLocal := path == name; isLocal && source.OnDisk() {
		name = filepath.Base(absolute(path))
	}
	loaded, err := read(ctx, source, name, options)
	if err != nil || loaded.source == nil {
		_ = source.Close() // It is only read, and the model keeps its own copy.
	}
	return loaded, err
}

// read loads the weights and, meanwhile, the tokenizer and template. A refused tokenizer cuts the
// loading short. The model's own complaint comes first: it checks the architecture before anything
// else, and an unknown one is a better explanation than the unknown tokenizer that comes with it.
func read(ctx context.Context, source *checkpoint.Checkpoint, name string, options Options) (*loadedModel, error) {
	config := server.Config{Name: name}
	text, weightsCtx := errgroup.WithContext(ctx)
	text.Go(func() error { return readText(source, &config) })
	placed, err := place(weightsCtx, source, name, options)
	transformer := placed.network
	textErr := text.Wait()
	if textErr != nil && errors.Is(err, context.Canceled) {
		return nil, textErr
	}
	if err != nil {
		return nil, err
	}
	if textErr != nil {
		transformer.Close()
		return nil, textErr
	}
	config.Info = describe(source, transformer)
	if config.Info.Puppet, err = script.Recognize(source, config.Tokenizer); err != nil {
		transformer.Close()
		return nil, err
	}
	loaded := &loadedModel{config: config, passedOver: placed.passedOver, tooLarge: placed.tooLarge}
	if layered, is := transformer.(*model.Layered); is {
		loaded.layered = newLayeredModel(layered, source, options, placed.onGPUByChoice)
		loaded.source, loaded.config.Layered, loaded.config.Info.OnlyScores = source, loaded.layered, true
		return loaded, nil
	}
	bound := &boundModel{cacheBytes: cmp.Or(options.CacheBytes, DefaultCacheBytes)}
	bound.Store(transformer.(*model.Model))
	loaded.model, loaded.config.Scheduler = bound, scheduler.New(bound, cmp.Or(options.Parallel, DefaultParallel))
	if bound.Load().HasHead() {
		loaded.source, loaded.config.Info.Head = source, true
		loaded.config.Guess = func(ctx context.Context, prompt, reply []int32) ([]int32, error) {
			return bound.Load().Guess(ctx, source, prompt, reply)
		}
	}
	if placed.onGPUByChoice {
		loaded.source = source
		bound.moveToCPU = func(cause error) (*model.Model, error) {
			return loaded.moveToCPU(context.WithoutCancel(ctx), options, cause)
		}
	}
	return loaded, nil
}

// moveToCPU is for a GPU whose memory the server under test has since taken. The CPU gives the same bits.
func (l *loadedModel) moveToCPU(ctx context.Context, options Options, cause error) (*model.Model, error) {
	moved, err := model.Load(ctx, l.source, model.Options{Threads: options.Threads, Head: options.Draft == DraftMTP})
	if err != nil {
		return nil, err
	}
	l.model.Load().Close()
	device.This.Release()
	if options.MovedToCPU != nil {
		options.MovedToCPU(cause)
	}
	return moved, nil
}

// readText fills in the tokenizer, and the template unless this is a base model.
func readText(source *checkpoint.Checkpoint, config *server.Config) error {
	vocabulary, err := tokenizer.Load(source)
	if err != nil {
		return err
	}
	config.Tokenizer = vocabulary
	template, err := chat.Load(source, vocabulary)
	if errors.Is(err, chat.ErrNoTemplate) {
		return nil
	}
	config.Template = template
	return err
}

func describe(source *checkpoint.Checkpoint, transformer network) server.Info {
	shape := transformer.Config()
	info := server.Info{
		Path:          source.Path(),
		Format:        source.Format().String(),
		Architecture:  shape.Architecture,
		Quantization:  source.Quantization(),
		Recurrent:     shape.Recurrent,
		VocabSize:     shape.VocabSize,
		ContextLength: shape.ContextLength,
		RopeBase:      shape.RopeBase,
		NormEpsilon:   shape.NormEpsilon,
		Backend:       transformer.Backend(),
		Experts:       shape.Sparsity > 0,
	}
	info.Parameters, info.QuantizesActivations = source.Parameters(), transformer.QuantizesActivations()
	if source.OnDisk() {
		info.Path = absolute(info.Path)
	}
	for _, tensor := range source.Tensors() {
		info.TensorBytes += tensor.Size
		info.Quantized = info.Quantized || tensor.Type.Activations() != quant.Float
	}
	return info
}

// absolute leaves the path as it is if the working directory is unknown.
func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}
