package cpu

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

// buffer pads its rows to whole panels, so that the inner loops need no special case for the last columns.
// The padding may hold anything, and never reaches a result.
type buffer struct {
	strided
	rows, width int
}

func (b *backend) NewBuffer(rows, width int) (kernels.Buffer, error) {
	stride := roundUp(width, panelWidth)
	if stride%128 == 0 {
		stride += stripWidth // rows a large power of two apart would compete for the same cache sets
	}
	region, err := b.memory.allocate(rows * stride * 4)
	if err != nil {
		return nil, err
	}
	preferHugePages(region.bytes)
	return &buffer{strided{view[float32](region.bytes), stride}, rows, width}, nil
}

func (b *buffer) Len() int { return b.rows }

func (b *buffer) Width() int { return b.width }

func (b *buffer) Rows(from, to int) kernels.Buffer {
	return &buffer{strided{b.values[from*b.stride : to*b.stride : to*b.stride], b.stride}, to - from, b.width}
}

func (b *buffer) row(index int) []float32 { return b.values[index*b.stride:][:b.width] }

// fromColumn returns every row, starting at the given column.
func (s strided) fromColumn(column int) strided { return strided{s.values[column:], s.stride} }

func (s strided) fromRow(row int) strided { return strided{s.values[row*s.stride:], s.stride} }

// own unwraps a handle. One from another back end is a bug in the caller, and panics.
func own(handle kernels.Buffer) *buffer { return handle.(*buffer) }

func (*backend) Upload(dst kernels.Buffer, values []float32) {
	to := own(dst)
	for row := range to.rows {
		copy(to.row(row), values[row*to.width:][:to.width])
	}
}

func (*backend) Download(values []float32, src kernels.Buffer) error {
	from := own(src)
	for row := range from.rows {
		copy(values[row*from.width:][:from.width], from.row(row))
	}
	return nil
}
