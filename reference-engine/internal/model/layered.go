package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// ErrTooLong marks a job for which even a sweep of its own has too little memory.
var ErrTooLong = errors.New("the sequence is too long for the memory")

// Layered is a model whose matrices stay in their files. It takes many whole sequences through one layer after another,
// in sweeps, each of which reads the weights once. The logits have the bits that Model gives them.
//
// Its methods may be called from any goroutine; calls of Run take turns.
type Layered struct {
	core   *Model // has no workspace or cache, and stand-ins for its matrices
	budget budget

	turn       chan struct{} // holds a value while the rest is in use
	shelf      *shelf
	workspaces []*pass.Workspace // one for each lane; nil once closed
}

// Reading is a sequence from its first token on, without a tree.
type Reading struct {
	Mode Mode
	Input
}

// Job is readings that share a sweep. Each has had all of its visits before the next has any.
type Job []Reading

// LoadLayered refuses what Load refuses, and so reads all the weights once. The checkpoint must stay open.
func LoadLayered(ctx context.Context, source *checkpoint.Checkpoint, options Options) (*Layered, error) {
	core, err := open(ctx, source, options)
	if err != nil {
		return nil, err
	}
	l := &Layered{core: core, turn: make(chan struct{}, 1)}
	if err := l.prepare(ctx, source, options); err != nil {
		core.backend.Close()
		return nil, fmt.Errorf("loading weights: %w", err)
	}
	return l, nil
}

func (l *Layered) prepare(ctx context.Context, source *checkpoint.Checkpoint, options Options) (err error) {
	network, backend := l.core.network, l.core.backend
	var matrices []nn.Slot
	for _, s := range network.Slots {
		if s.Matrix != nil {
			matrices = append(matrices, s)
		} else if err := loadSlot(ctx, source, backend, s); err != nil {
			return err
		}
	}
	if l.budget, err = divideRoom(l.core, matrices, options.HeldBytes); err != nil {
		return err
	}
	l.shelf = newShelf(source, backend, matrices, l.budget.weights)
	l.workspaces = make([]*pass.Workspace, l.budget.lanes)
	for lane := range l.workspaces {
		if l.workspaces[lane], err = network.Layout.Allocate(backend, l.budget.batchRows); err != nil {
			return err
		}
	}
	if l.core.logits, err = backend.NewBuffer(l.budget.logitsRows, network.VocabSize); err != nil {
		return err
	}
	return checkMatrices(ctx, source, matrices, options)
}

// checkMatrices finds damage at the start, and not hours later, or never if it is in an expert that no token chooses.
func checkMatrices(ctx context.Context, source *checkpoint.Checkpoint, matrices []nn.Slot, options Options) error {
	const readBytes = 1 << 20
	threads := cmp.Or(options.Threads, runtime.GOMAXPROCS(0))
	done, total, scratch := int64(0), weightBytes(matrices), make([][]byte, threads)
	for _, s := range matrices {
		matrix, err := matrixSource(ctx, source, s)
		if err != nil {
			return err
		}
		rowBytes := matrix.Type.Bytes(matrix.Columns)
		rows := max(1, readBytes/rowBytes)
		var readers errgroup.Group
		for thread := range threads {
			readers.Go(func() (err error) {
				for first := thread * rows; first < matrix.Rows && err == nil; first += threads * rows {
					err = matrix.ReadRows(resize(&scratch[thread], min(rows, matrix.Rows-first)*rowBytes), first)
				}
				return err
			})
		}
		if err := readers.Wait(); err != nil {
			return err
		}
		if done += s.Bytes(); options.Progress != nil {
			options.Progress(done, total)
		}
	}
	return nil
}

// resize returns so many bytes of scratch memory, which it enlarges if it must.
func resize(scratch *[]byte, size int) []byte {
	if len(*scratch) < size {
		*scratch = make([]byte, size)
	}
	return (*scratch)[:size]
}

// Run carries out jobs in as few sweeps as the memory allows. refusals says, for each job, why it was left out, if it
// was. progress, which may be nil, is told how much of the work is done.
func (l *Layered) Run(ctx context.Context, jobs []Job, progress func(done, total int64)) (refusals []error, err error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	}
	if l.workspaces == nil {
		return nil, ErrClosed
	}
	debug.FreeOSMemory() // Garbage would count against the room.
	room := l.budget.roomForSequences(l.core.backend)
	refusals = make([]error, len(jobs))
	var accepted []Job
	for i, job := range jobs {
		if refusals[i] = l.check(job, room); refusals[i] == nil && len(job) > 0 {
			accepted = append(accepted, job)
		}
	}
	work := &meter{report: progress}
	var sweeps []*sweep
	for _, some := range l.budget.divideJobs(accepted, room) {
		next := newSweep(l, some, work)
		sweeps, work.total = append(sweeps, next), work.total+next.work()
	}
	work.add(0)
	for _, next := range sweeps {
		if err := next.runOrDivide(ctx); err != nil {
			return nil, err
		}
	}
	return refusals, nil
}

func (l *Layered) check(job Job, room int64) error {
	network := l.core.network
	for _, r := range job {
		if len(r.Tokens) == 0 || len(r.Tokens) > network.ContextLength {
			return fmt.Errorf("a sequence has from 1 to %d tokens, not %d", network.ContextLength, len(r.Tokens))
		}
		for index, token := range r.Tokens {
			if token < 0 || int(token) >= network.VocabSize {
				return fmt.Errorf("token %d, at index %d, is outside the vocabulary of %d", token, index, network.VocabSize)
			}
		}
	}
	if needed := l.budget.jobBytes(job, nil); needed > room {
		return fmt.Errorf("%w: %d tokens need %s even layer by layer, and %s is left", ErrTooLong,
			len(job[0].Tokens), humanize.IBytes(uint64(needed)), humanize.IBytes(uint64(max(room, 0))))
	}
	return nil
}

// Config returns the model's shape.
func (l *Layered) Config() nn.Config { return l.core.Config() }

// Backend describes the hardware in use.
func (l *Layered) Backend() string { return l.core.Backend() }

// QuantizesActivations is as for Model.
func (l *Layered) QuantizesActivations() bool { return l.core.QuantizesActivations() }

// Close waits for a call of Run, and frees all memory. Calling it again does nothing.
func (l *Layered) Close() {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	if l.workspaces != nil {
		l.workspaces = nil
		l.core.backend.Close()
	}
}

// meter counts work in the passages of one token through one layer.
type meter struct {
	done, total int64
	report      func(done, total int64) // may be nil
}

func (m *meter) add(work int64) {
	if m.done += work; m.report != nil && m.total > 0 {
		m.report(m.done, m.total)
	}
}
