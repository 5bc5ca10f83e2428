package model

import (
	"context"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// loadTensors hands each slot's tensor to the back end.
func loadTensors(ctx context.Context, source *checkpoint.Checkpoint, backend kernels.Backend, slots []nn.Slot, progress func(done, total int64)) error {
	done, total := int64(0), weightBytes(slots)
	if err := backend.CheckRoom("the weights", total); err != nil {
		return err
	}
	for _, s := range slots {
		if err := loadSlot(ctx, source, backend, s); err != nil {
			return err
		}
		if done += s.Bytes(); progress != nil {
			progress(done, total)
		}
	}
	return nil
}

func weightBytes(slots []nn.Slot) (total int64) {
	for _, s := range slots {
		total += s.Bytes()
	}
	return total
}

// matrixSource may hold the whole matrix in memory, for as long as the result is kept.
func matrixSource(ctx context.Context, source *checkpoint.Checkpoint, s nn.Slot) (kernels.MatrixSource, error) {
	reader := tensorReader{source.Reader(s.Tensor), s}
	readRows, err := reader.readRows, error(nil)
	if s.Transposed {
		readRows, err = reader.transpose()
	}
	return kernels.MatrixSource{
		Type: s.Type(), Rows: s.Rows, Columns: s.Columns,
		ReadRows: func(dst []byte, first int) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return readRows(dst, first)
		},
	}, err
}

func loadSlot(ctx context.Context, source *checkpoint.Checkpoint, backend kernels.Backend, s nn.Slot) error {
	if s.Matrix != nil {
		matrix, err := matrixSource(ctx, source, s)
		if err == nil {
			*s.Matrix, err = backend.NewMatrix(matrix)
		}
		return err
	}
	values, err := tensorReader{source.Reader(s.Tensor), s}.readValues()
	if err != nil {
		return err
	}
	if s.Values != nil {
		return s.Values(values)
	}
	if *s.Vector, err = backend.NewBuffer(s.Rows, s.Columns); err != nil {
		return err
	}
	backend.Upload(*s.Vector, values)
	return nil
}
