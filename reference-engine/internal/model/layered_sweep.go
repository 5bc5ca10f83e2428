package model

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// sweep takes some jobs through the model, one layer at a time.
type sweep struct {
	*Layered
	network *nn.Network
	backend kernels.Backend
	meter   *meter
	jobs    []Job

	modes   []Mode
	strands map[Mode][]*strand
	ranks   int
	// turns has all the batches, in order. Those of a turn are of different modes, and run side by side.
	turns [][]*batch

	variants map[Mode]pass.Variant
	ahead    *readAhead
}

func newSweep(l *Layered, jobs []Job, work *meter) *sweep {
	s := &sweep{Layered: l, network: l.core.network, backend: l.core.backend, meter: work, jobs: jobs, strands: map[Mode][]*strand{}}
	for _, job := range jobs {
		for rank, r := range job {
			if s.strands[r.Mode] == nil {
				s.modes = append(s.modes, r.Mode)
			}
			s.strands[r.Mode], s.ranks = append(s.strands[r.Mode], &strand{Reading: r, rank: rank}), max(s.ranks, rank+1)
		}
	}
	for modes := range slices.Chunk(s.modes, l.budget.lanes) {
		var turns [][]*batch
		for _, mode := range modes {
			for i, b := range makeBatches(s.strands[mode], l.budget.batchRows) {
				if i == len(turns) {
					turns = append(turns, nil)
				}
				turns[i] = append(turns[i], b)
			}
		}
		s.turns = append(s.turns, turns...)
	}
	return s
}

// work is what run adds to the meter.
func (s *sweep) work() (total int64) {
	for _, b := range slices.Concat(s.turns...) {
		total += int64(b.rows) * int64(s.network.LayerCount)
		for _, p := range b.parts {
			total += int64(max(0, p.to-max(p.from, p.strand.LogitsFrom))) * s.logitsWork()
		}
	}
	return total
}

// logitsWork is the output layer's size, in layers of the usual proportions.
func (s *sweep) logitsWork() int64 {
	return int64(max(1, s.network.VocabSize/(12*s.network.HiddenSize)))
}

// runOrDivide starts again in halves if the memory runs out, as the server under test or garbage may take it meanwhile.
func (s *sweep) runOrDivide(ctx context.Context) error {
	before := s.meter.done
	err := s.run(ctx)
	if !errors.Is(err, ErrBackend) || len(s.jobs) == 1 {
		return err
	}
	debug.FreeOSMemory()
	first, second := newSweep(s.Layered, s.jobs[:len(s.jobs)/2], s.meter), newSweep(s.Layered, s.jobs[len(s.jobs)/2:], s.meter)
	s.meter.total += s.meter.done - before + first.work() + second.work() - s.work()
	if err := first.runOrDivide(ctx); err != nil {
		return err
	}
	return second.runOrDivide(ctx)
}

func (s *sweep) run(ctx context.Context) error {
	s.ahead = startReadAhead(ctx, s.shelf, min(s.budget.layerBytes, cpu.Room()/4))
	defer s.ahead.stop()
	caches := map[int]*layerCaches{}
	defer s.release(caches)
	if err := s.begin(ctx); err != nil {
		return err
	}
	last := lastReaders(s.network)
	for layer := range s.network.LayerCount {
		s.shelf.clear()
		layout, owner := s.network.Layout.OfLayer(layer)
		if owner == layer {
			caches[layer] = newLayerCaches(s.backend, layout, last[layer] > layer)
		}
		for _, turn := range s.turns {
			if err := s.advance(ctx, layer, turn, caches[owner]); err != nil {
				return err
			}
		}
		if caches[owner].filled = true; last[owner] == layer {
			caches[owner].close()
			delete(caches, owner)
		}
	}
	s.shelf.clear()
	for rank := range s.ranks {
		for _, mode := range s.modes {
			if err := s.predict(ctx, mode, rank); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sweep) release(caches map[int]*layerCaches) {
	for _, c := range caches {
		c.close()
	}
	s.shelf.clear()
	s.shelf.roundings, s.shelf.stored = nil, nil
	for _, b := range slices.Concat(s.turns...) {
		for _, memory := range b.carried {
			memory.Free()
		}
	}
}

// begin embeds every token.
func (s *sweep) begin(ctx context.Context) error {
	s.variants = map[Mode]pass.Variant{}
	for _, mode := range s.modes {
		variant, err := s.core.variantFor(mode)
		if err != nil {
			return err
		}
		variant.Quantized = s.shelf.roundedTo(mode.Weights)
		s.variants[mode] = variant
	}
	layout := s.network.Layout
	for _, b := range slices.Concat(s.turns...) {
		for _, buffer := range layout.Carried() {
			memory, err := s.backend.NewState(b.rows, layout.Width(buffer))
			if err != nil {
				return err
			}
			b.carried = append(b.carried, memory)
		}
		var tokens []int32
		for _, p := range b.parts {
			tokens = append(tokens, p.tokens()...)
		}
		if err := s.sideBySide(ctx, 1, func(_ int, l *lane) error {
			p := l.workspace.BeginOutsideLayers(s.variantIn(l, b.mode), tokens)
			s.network.Embed(p)
			s.save(b, p)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *sweep) variantIn(l *lane, mode Mode) pass.Variant {
	variant := s.variants[mode]
	if variant.Backend = l; mode.Seams != nil && mode.Seams.Kernels != nil {
		variant.Backend = mode.Seams.Kernels(l)
	}
	return variant
}

// advance takes a turn's batches through a layer.
func (s *sweep) advance(ctx context.Context, layer int, turn []*batch, caches *layerCaches) error {
	return s.sideBySide(ctx, len(turn), func(i int, l *lane) error {
		b := turn[i]
		chunks, err := caches.begin(b)
		if err != nil {
			return err
		}
		p := l.workspace.BeginLayer(layer, s.variantIn(l, b.mode), chunks)
		s.restore(p, b, 0)
		if err := s.network.ForwardLayer(ctx, p, layer); err != nil {
			return err
		}
		s.save(b, p)
		caches.end(b)
		s.meter.add(int64(b.rows))
		return nil
	})
}

func (s *sweep) save(b *batch, p *pass.Pass) {
	for i, buffer := range s.network.Layout.Carried() {
		values := p.Values(buffer)
		s.backend.Copy(b.carried[i].Rows(0, b.rows), values, kernels.Runs{Len: values.Width()})
	}
}

// restore fills a pass from a batch's rows, from first on.
func (s *sweep) restore(p *pass.Pass, b *batch, first int) {
	for i, buffer := range s.network.Layout.Carried() {
		values := p.Values(buffer)
		s.backend.Copy(values, b.carried[i].Rows(first, first+p.Len()), kernels.Runs{Len: values.Width()})
	}
}

// predict visits the logits that are wanted of a mode's strands of one rank, as many at a time as there is room for.
func (s *sweep) predict(ctx context.Context, mode Mode, rank int) error {
	var gathered []part
	rows := 0
	for _, next := range s.strands[mode] {
		for _, p := range next.parts {
			for from := max(p.from, next.LogitsFrom); from < p.to && next.rank == rank; {
				if rows == s.budget.logitsRows {
					if err := s.predictParts(ctx, gathered, rows); err != nil {
						return err
					}
					gathered, rows = nil, 0
				}
				to := min(p.to, from+s.budget.logitsRows-rows)
				gathered, rows, from = append(gathered, part{next, from, to, p.batch, p.row + from - p.from}), rows+to-from, to
			}
		}
	}
	return s.predictParts(ctx, gathered, rows)
}

func (s *sweep) predictParts(ctx context.Context, parts []part, rows int) error {
	if rows == 0 {
		return nil
	}
	return s.sideBySide(ctx, 1, func(_ int, l *lane) error {
		p, row := l.workspace.BeginOutsideLayers(s.variantIn(l, parts[0].strand.Mode), make([]int32, rows)), 0
		feeds := make([]Feed, len(parts))
		for i, some := range parts {
			s.restore(p.Rows(row, row+len(some.tokens())), some.batch, some.row)
			feeds[i].Input = Input{Tokens: some.strand.Tokens[:some.to], LogitsFrom: some.from, Visit: some.strand.Visit, Shortcut: some.strand.Shortcut}
			row += len(some.tokens())
		}
		if err := s.core.visitLogits(ctx, p, s.backend, feeds); err != nil {
			return err
		}
		s.meter.add(int64(rows) * s.logitsWork())
		return nil
	})
}
