package faults

import (
	"cmp"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

// withNorms has edit change a copy of each norm's weights. The norms are numbered in the order of their first use.
func withNorms(edit func(norm int, weights []float32)) *model.Seams {
	return &model.Seams{Kernels: func(backend kernels.Backend) kernels.Backend {
		return &editedNorms{forgiving: forgiving{backend}, edit: edit, copies: map[kernels.Buffer]kernels.Buffer{}}
	}}
}

type editedNorms struct {
	forgiving
	edit   func(norm int, weights []float32)
	copies map[kernels.Buffer]kernels.Buffer
	err    error
}

func (e *editedNorms) Normalize(out, in, weight kernels.Buffer, epsilon float32) {
	if e.copies[weight] == nil && e.err == nil {
		e.err = e.copyWeights(weight)
	}
	e.Backend.Normalize(out, in, cmp.Or(e.copies[weight], weight), epsilon)
}

func (e *editedNorms) copyWeights(original kernels.Buffer) error {
	values := make([]float32, original.Width())
	if err := e.Backend.Download(values, original); err != nil {
		return err
	}
	copied, err := e.NewBuffer(1, len(values))
	if err == nil {
		e.edit(len(e.copies), values)
		e.Upload(copied, values)
		e.copies[original] = copied
	}
	return err
}

func (e *editedNorms) Download(values []float32, src kernels.Buffer) error {
	if e.err != nil {
		return e.err
	}
	return e.forgiving.Download(values, src)
}
