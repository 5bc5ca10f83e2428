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

func loadSlot(ctx context.Context, source *checkpoint.Checkpoint, backend kernels.Backend, s nn.Slot) (err error) {
	reader := tensorReader{source, s}
	if s.Matrix != nil {
		readRows := reader.readRows
		if s.Transposed {
			if readRows, err = reader.transpose(); err != nil {
				return err
			}
		}
		*s.Matrix, err = backend.NewMatrix(kernels.MatrixSource{
			Type: s.Type(), Rows: s.Rows, Columns: s.Columns,
			ReadRows: func(dst []byte, first int) error {
				if err := ctx.Err(); err != nil {
					return err
				}
				return readRows(dst, first)
			},
		})
		return err
	}
	values, err := reader.readValues()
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
