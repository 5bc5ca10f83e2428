package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/dustin/go-humanize/english"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/device"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

// layeredModel is a model that runs layer by layer, as the server wants it.
type layeredModel struct {
	atomic.Pointer[model.Layered]
	source  *checkpoint.Checkpoint
	options Options

	turn    chan struct{} // holds a value during Run
	mayMove bool          // to the CPU
}

func newLayeredModel(layered *model.Layered, source *checkpoint.Checkpoint, options Options, mayMove bool) *layeredModel {
	m := &layeredModel{source: source, options: options, turn: make(chan struct{}, 1), mayMove: mayMove}
	m.Store(layered)
	return m
}

// Run starts again on the CPU, which gives the same bits, if the server under test has taken the GPU's memory.
func (m *layeredModel) Run(ctx context.Context, jobs []model.Job) ([]error, error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	}
	refusals, err := m.run(ctx, jobs)
	cause := errors.Join(append(refusals, err)...)
	if !m.mayMove || !errors.Is(cause, model.ErrBackend) && !errors.Is(cause, model.ErrTooLong) {
		return refusals, err
	}
	moved, moveErr := model.LoadLayered(ctx, m.source, model.Options{Threads: m.options.Threads})
	switch {
	case moveErr != nil && err == nil: // The other jobs are done.
		return refusals, nil
	case moveErr != nil:
		return nil, fmt.Errorf("%w; nor can the CPU take over: %w", cause, moveErr)
	}
	m.mayMove = false
	m.Swap(moved).Close()
	device.This.Release()
	if m.options.MovedToCPU != nil {
		m.options.MovedToCPU(cause)
	}
	return m.run(ctx, jobs)
}

func (m *layeredModel) run(ctx context.Context, jobs []model.Job) ([]error, error) {
	task := "scoring " + english.Plural(len(jobs), "reply", "replies") + " layer by layer"
	refusals, err := m.Load().Run(ctx, jobs, func(done, total int64) {
		if m.options.Scoring != nil {
			m.options.Scoring(task, done, total)
		}
	})
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return refusals, err
}
