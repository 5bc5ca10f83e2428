package model

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// readAhead keeps the disk at work while passes compute. It reads the layers' next pieces and drops them, which leaves
// them in the system's cache: memory that the system takes back when it must, so that it needs no share of the budget.
type readAhead struct {
	shelf  *shelf
	window int64 // how many bytes it may be ahead

	loading atomic.Int64 // the order of the furthest piece that a pass has asked for
	moved   chan struct{}
	stop    func()
}

func startReadAhead(ctx context.Context, s *shelf, window int64) *readAhead {
	ctx, cancel := context.WithCancel(ctx)
	r := &readAhead{shelf: s, window: window, moved: make(chan struct{}, 1)}
	var reader sync.WaitGroup
	reader.Go(func() { r.follow(ctx) })
	r.stop = func() {
		cancel()
		reader.Wait()
	}
	return r
}

// after tells of a piece that is about to be loaded.
func (r *readAhead) after(p *piece) {
	if p.slot.Layer == nn.NoLayer || int64(p.order) <= r.loading.Load() {
		return
	}
	r.loading.Store(int64(p.order))
	select {
	case r.moved <- struct{}{}:
	default:
	}
}

func (r *readAhead) follow(ctx context.Context) {
	pieces := r.shelf.pieces
	ends := make([]int64, len(pieces)) // the size of each piece and those before it
	var total int64
	for i, p := range pieces {
		_, size := p.extent()
		total += size
		ends[i] = total
	}
	scratch := make([]byte, 256<<10)
	for next := 0; ctx.Err() == nil; {
		loading := int(r.loading.Load())
		if next = max(next, loading+1); next >= len(pieces) {
			return
		}
		if ends[next-1]-ends[loading] >= r.window {
			select {
			case <-ctx.Done():
			case <-r.moved:
			}
			continue
		}
		r.read(ctx, pieces[next], scratch)
		next++
	}
}

// read takes the piece's share of each stored tensor. Assembling a quantized matrix would cost time and memory.
func (r *readAhead) read(ctx context.Context, p *piece, scratch []byte) {
	offset, size := p.extent()
	for _, part := range p.slot.Tensor.Parts() {
		reader, ratio := r.shelf.source.Reader(part), float64(part.Size)/float64(p.slot.Tensor.Size)
		from, to := int64(float64(offset)*ratio), int64(float64(offset+size)*ratio)
		for ; from < to && ctx.Err() == nil; from += int64(len(scratch)) {
			_, _ = reader.ReadAt(scratch[:min(to-from, int64(len(scratch)))], from) // Loading the piece reports any error.
		}
	}
}

// extent returns about where a layer's piece lies in its tensor. It is empty for any other, and for a transposed one.
func (p *piece) extent() (offset, size int64) {
	if p.slot.Layer == nn.NoLayer || p.slot.Transposed {
		return 0, 0
	}
	first, last := p.slot.Stored(p.first), p.slot.Stored(p.first+p.rows-1)
	rowBytes := int64(p.slot.Tensor.Type.Bytes(p.slot.Columns))
	return int64(min(first, last)) * rowBytes, int64(max(first, last)-min(first, last)+1) * rowBytes
}
