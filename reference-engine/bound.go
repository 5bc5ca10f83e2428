package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
)

// boundModel is a model together with the size of its prefix cache, as the scheduler wants it.
type boundModel struct {
	atomic.Pointer[model.Model]
	cacheBytes int64
	// moveToCPU loads the model again, and gives up the GPU, which has failed. It is nil where that is not allowed.
	moveToCPU func(cause error) (*model.Model, error)
}

func (m *boundModel) NewSequence(mode model.Mode) scheduler.Sequence {
	return boundSequence{m.Load().NewSequence(mode)}
}

func (m *boundModel) BatchRows() int { return m.Load().BatchRows() }

func (m *boundModel) SnapshotInterval() int { return m.Load().SnapshotInterval() }

func (m *boundModel) HasRoom(tokens, snapshots int) bool {
	return m.Load().CacheBytesWith(tokens, snapshots) <= m.cacheBytes
}

func (m *boundModel) Forward(ctx context.Context, feeds []scheduler.Feed) error {
	batch := make([]model.Feed, len(feeds))
	for i, feed := range feeds {
		batch[i] = model.Feed{Sequence: feed.Sequence.(boundSequence).Sequence, Input: feed.Input}
	}
	err := m.Load().Forward(ctx, batch...)
	if m.moveToCPU == nil || !errors.Is(err, model.ErrBackend) {
		return err
	}
	moved, moveErr := m.moveToCPU(err)
	if m.moveToCPU = nil; moveErr != nil {
		return fmt.Errorf("%w; nor can the CPU take over: %w", err, moveErr)
	}
	m.Store(moved)
	return scheduler.ErrForgotten
}

// boundSequence is a sequence as the scheduler wants it.
type boundSequence struct{ *model.Sequence }

func (s boundSequence) Fork(length int) scheduler.Sequence {
	return boundSequence{s.Sequence.Fork(length)}
}
