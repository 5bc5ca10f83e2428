package checkpoint

import (
	"errors"
	"fmt"
	"io"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/packing"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// Assembled returns a view in which each quantized matrix is one tensor of blocks, under the name and with the shape
// that it would have unquantized, in place of its codes, scales and zero points. The view shares the open files.
func (c *Checkpoint) Assembled() (*Checkpoint, error) {
	c.assembly.Do(func() { c.assembled, c.assemblyErr = c.assemble() })
	return c.assembled, c.assemblyErr
}

func (c *Checkpoint) method() *packing.Method {
	if c.format == GGUF {
		return packing.GGUF(c.part)
	}
	return packing.ReadMethod(func(name string) []byte {
		content, _ := c.ReadFile(name) // Whoever reads the model's settings reports a config.json that cannot be read.
		return content
	})
}

func (c *Checkpoint) part(name string) (packing.Part, bool) {
	tensor, present := c.Tensor(name)
	if !present {
		return packing.Part{}, false
	}
	return packing.Part{Name: name, Type: tensor.Type, Shape: tensor.Shape, Data: c.Reader(tensor)}, true
}

func (c *Checkpoint) assemble() (*Checkpoint, error) {
	method := c.method()
	if method == nil {
		return c, nil
	}
	if method.Err != nil {
		return nil, method.Err
	}
	matrices, claimed := map[string]*packing.Matrix{}, map[string]bool{}
	for _, tensor := range c.tensors {
		codes, _ := c.part(tensor.Name)
		if matrix := method.Matrix(codes, c.part); matrix != nil {
			matrices[tensor.Name] = matrix
			for _, name := range matrix.Parts {
				claimed[name] = true
			}
		}
	}
	view := &Checkpoint{
		path: c.path, folder: c.folder, fsys: c.fsys, format: c.format, files: c.files, metadata: c.metadata,
		byName: map[string]int{}, float8Cache: method.Float8Cache,
	}
	view.assembly.Do(func() { view.assembled = view })
	for _, tensor := range c.tensors {
		if matrix := matrices[tensor.Name]; matrix != nil {
			tensor = Tensor{Name: matrix.Name, Type: quant.Unknown, File: tensor.File, Offset: tensor.Offset, matrix: matrix}
			for _, name := range matrix.Parts {
				tensor.parts = append(tensor.parts, c.tensors[c.byName[name]])
			}
			if matrix.Err == nil {
				tensor.Type, tensor.Shape = matrix.Type, matrix.Shape
				tensor.Size = int64(tensor.Type.Bytes(tensor.Len()))
			}
		} else if claimed[tensor.Name] || c.format == Safetensors && packing.IsCacheScale(tensor.Name) {
			continue
		}
		if _, seen := view.byName[tensor.Name]; seen {
			return nil, fmt.Errorf("tensor %.200q is there both quantized and not", tensor.Name)
		}
		view.byName[tensor.Name], view.tensors = len(view.tensors), append(view.tensors, tensor)
	}
	return view, nil
}

// Parameters counts the weights, however they are packed.
func (c *Checkpoint) Parameters() (count int64) {
	// llama.cpp, with which the count is compared, includes the scales in a GGUF file.
	if view, err := c.Assembled(); err == nil && c.format != GGUF {
		c = view
	}
	for _, tensor := range c.tensors {
		count += int64(tensor.Len())
	}
	return count
}

// Float8Cache reports whether an assembled checkpoint asks servers to keep keys and values in FP8.
func (c *Checkpoint) Float8Cache() bool { return c.float8Cache }

// IsAssembled reports whether the tensor stands for several stored ones.
func (t Tensor) IsAssembled() bool { return t.matrix != nil }

// Parts returns the stored tensors that the tensor stands for, which may be just itself.
func (t Tensor) Parts() []Tensor {
	if t.matrix == nil {
		return []Tensor{t}
	}
	return t.parts
}

// Err says why a tensor could not be assembled. That matters only if it is needed.
func (t Tensor) Err() error {
	if t.matrix == nil {
		return nil
	}
	return markDamage(t.matrix.Err)
}

// Input says how servers quantize what they multiply the tensor by. The zero value is not at all.
func (t Tensor) Input() quant.Input {
	if t.matrix == nil {
		return quant.Input{}
	}
	return t.matrix.Input
}

type assembledReader struct{ blocks io.ReaderAt }

func (r assembledReader) ReadAt(dst []byte, offset int64) (int, error) {
	count, err := r.blocks.ReadAt(dst, offset)
	return count, markDamage(err)
}

func markDamage(err error) error {
	if _, is := errors.AsType[packing.NonFinite](err); is {
		return damaged{err}
	}
	return err
}
