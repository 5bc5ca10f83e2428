package gpu

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

// state is a buffer that can be freed.
type state struct {
	*buffer
	owner *backend
}

func (b *backend) NewState(layers, size int) (kernels.State, error) {
	if err := b.CheckRoom("a sequence's state", int64(layers*size*4)); err != nil {
		return nil, err
	}
	values, err := b.NewBuffer(layers, size)
	if err != nil {
		return nil, err
	}
	return state{values.(*buffer), b}, nil
}

func (s state) Free() { s.owner.free(s.memory) }
