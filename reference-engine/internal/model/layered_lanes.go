package model

import (
	"context"
	"iter"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// lane is a back end that takes stand-ins for matrices. It runs one pass as a coroutine, which waits whenever it needs
// a piece that is not loaded, so blocks need not know where their weights are.
type lane struct {
	kernels.Backend
	workspace *pass.Workspace
	embed     func(out kernels.Buffer, table *standIn, tokens []int32) error
	await     func(*piece) (loaded bool)
}

// abandoned is the panic that unwinds a pass, as operations return no errors. It never leaves this file.
type abandoned struct{ cause error }

func (l *lane) Embed(out kernels.Buffer, table kernels.Matrix, tokens []int32) {
	if err := l.embed(out, table.(*standIn), tokens); err != nil {
		panic(abandoned{err})
	}
}

func (l *lane) Linear(out, in kernels.Buffer, weights kernels.Matrix, bias kernels.Buffer) {
	whole := weights.(*standIn)
	for _, p := range whole.pieces {
		if p.loaded == nil && !l.await(p) {
			panic(abandoned{})
		}
		if len(whole.pieces) == 1 {
			l.multiply(out, in, p.loaded[whole.rounded], bias)
		} else if err := l.multiplyPiece(out, in, p, whole.rounded, bias); err != nil {
			panic(abandoned{err})
		}
	}
}

// multiply takes as many rows at a time as the back end is tuned for.
func (l *lane) multiply(out, in kernels.Buffer, weights kernels.Matrix, bias kernels.Buffer) {
	rows, _ := passRows(l.Backend)
	for from := 0; from < in.Len(); from += rows {
		to := min(from+rows, in.Len())
		l.Backend.Linear(out.Rows(from, to), in.Rows(from, to), weights, bias)
	}
}

// multiplyPiece fills some of out's columns. No output depends on another, so the bits are those of the whole.
func (l *lane) multiplyPiece(out, in kernels.Buffer, p *piece, rounded Quantization, bias kernels.Buffer) error {
	rows, _ := passRows(l.Backend)
	rows = min(rows, in.Len())
	scratch, err := l.NewState(rows+1, p.rows)
	if err != nil {
		return err
	}
	defer scratch.Free()
	if whole := bias; whole != nil {
		bias = scratch.Rows(rows, rows+1)
		l.Copy(bias, whole, kernels.Runs{Len: p.rows, From: p.first})
	}
	for from := 0; from < in.Len(); from += rows {
		to := min(from+rows, in.Len())
		l.Backend.Linear(scratch.Rows(0, to-from), in.Rows(from, to), p.loaded[rounded], bias)
		l.Copy(out.Rows(from, to), scratch.Rows(0, to-from), kernels.Runs{Len: p.rows, To: p.first})
	}
	return nil
}

// coroutine returns the pieces that work waits for, and leaves its result in err.
func (l *lane) coroutine(work func(*lane) error, err *error) iter.Seq[*piece] {
	return func(yield func(*piece) bool) {
		defer func() {
			if cause := recover(); cause != nil {
				gaveUp, is := cause.(abandoned)
				if !is {
					panic(cause)
				}
				*err = gaveUp.cause
			}
		}()
		l.await = yield
		*err = work(l)
	}
}

// sideBySide runs work once in each of so many lanes. When all of them wait, it loads the piece that comes first, so
// that passes which choose different experts still load each only once.
func (s *sweep) sideBySide(ctx context.Context, count int, work func(index int, l *lane) error) error {
	failures, waiting, resume := make([]error, count), make([]*piece, count), make([]func() (*piece, bool), count)
	for i := range count {
		l := &lane{Backend: s.backend, workspace: s.workspaces[i], embed: func(out kernels.Buffer, table *standIn, tokens []int32) error {
			return s.shelf.embed(ctx, out, table.slot, tokens)
		}}
		next, stop := iter.Pull(l.coroutine(func(l *lane) error { return work(i, l) }, &failures[i]))
		defer stop()
		resume[i] = next
	}
	for loaded := (*piece)(nil); ; {
		var first *piece
		for i := range count {
			if waiting[i] == loaded {
				waiting[i], _ = resume[i]()
			}
			if failures[i] != nil {
				return failures[i]
			}
			if p := waiting[i]; p != nil && (first == nil || p.order < first.order) {
				first = p
			}
		}
		if loaded = first; loaded == nil {
			return nil
		}
		s.ahead.after(loaded)
		if err := s.shelf.load(ctx, loaded); err != nil {
			return err
		}
	}
}
