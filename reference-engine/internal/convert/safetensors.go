package convert

import (
	"encoding/binary"
	"encoding/json"
	"slices"
)

// Safetensors builds such a file in memory. The zero value has no tensors.
type Safetensors struct {
	header map[string]any
	data   []byte
}

// Add appends a tensor of a 16-bit type, which is F16 or BF16.
func (s *Safetensors) Add(name, kind string, shape []int, bits []uint16) {
	if s.header == nil {
		s.header = map[string]any{"__metadata__": map[string]any{"format": "pt"}}
	}
	start := len(s.data)
	s.data, _ = binary.Append(s.data, binary.LittleEndian, bits) // The size is fixed.
	s.header[name] = map[string]any{"dtype": kind, "shape": shape, "data_offsets": []int{start, len(s.data)}}
}

// File returns the bytes.
func (s *Safetensors) File() []byte {
	text, _ := json.Marshal(s.header) // It has only strings and integers.
	for len(text)%8 != 0 {
		text = append(text, ' ')
	}
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text, s.data)
}
