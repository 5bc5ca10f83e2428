package cpu

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

// state is a buffer that can be freed.
type state struct {
	*buffer
	*region
}

func (b *backend) NewState(layers, size int) (kernels.State, error) {
	stride := roundUp(size, panelWidth)
	if err := b.CheckRoom("a sequence's state", int64(layers*stride*4)); err != nil {
		return nil, err
	}
	region, err := b.memory.allocate(layers * stride * 4)
	if err != nil {
		return nil, err
	}
	return state{&buffer{strided{view[float32](region.bytes), stride}, layers, size}, region}, nil
}
