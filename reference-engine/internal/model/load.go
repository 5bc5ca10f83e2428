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
	reader := tensorReader{source, s.Tensor, s.PermutedHead}
	if s.Matrix != nil {
		*s.Matrix, err = backend.NewMatrix(kernels.MatrixSource{
			Type: s.Tensor.Type, Rows: s.Rows, Columns: s.Tensor.Shape[1],
			ReadRows: func(dst []byte, first int) error {
				if err := ctx.Err(); err != nil {
					return err
				}
				return reader.readRows(dst, s.FirstRow+first)
			},
		})
		return err
	}
	values, err := reader.readVector()
	if err != nil {
		return err
	}
	if values = values[s.FirstRow:][:s.Rows]; s.Values != nil {
		return s.Values(values)
	}
	if *s.Vector, err = backend.NewBuffer(1, len(values)); err != nil {
		return err
	}
	backend.Upload(*s.Vector, values)
	return nil
}
