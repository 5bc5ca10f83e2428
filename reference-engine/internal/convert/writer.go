package convert

import (
	"bytes"
	"encoding/binary"
	"slices"
)

const (
	ggufVersion = 3
	alignment   = 32 // of each tensor, when general.alignment is absent
)

// GGUF's numbers for the types of metadata.
const (
	uint32Type  uint32 = 4
	int32Type   uint32 = 5
	float32Type uint32 = 6
	boolType    uint32 = 7
	stringType  uint32 = 8
	arrayType   uint32 = 9
)

// section is a part of a GGUF file, and how many entries it has.
type section struct {
	bytes.Buffer
	entries uint64
}

// put appends strings, and numbers or slices of numbers of a fixed size.
func (s *section) put(values ...any) {
	for _, value := range values {
		if text, isText := value.(string); isText {
			s.put(uint64(len(text)), []byte(text))
		} else if err := binary.Write(s, binary.LittleEndian, value); err != nil {
			panic(err) // Only a value of no fixed size can fail, which is a bug in this package.
		}
	}
}

func (s *section) add(values ...any) {
	s.put(values...)
	s.entries++
}

func (s *section) align() { s.put(make([]byte, (alignment-s.Len()%alignment)%alignment)) }

// writer builds a GGUF file in memory.
type writer struct {
	metadata, tensors, data section
}

func (w *writer) text(key, value string)           { w.metadata.add(key, stringType, value) }
func (w *writer) integer(key string, value int)    { w.metadata.add(key, uint32Type, uint32(value)) }
func (w *writer) number(key string, value float32) { w.metadata.add(key, float32Type, value) }
func (w *writer) flag(key string, value bool)      { w.metadata.add(key, boolType, value) }

func (w *writer) integers(key string, values []int32) {
	w.metadata.add(key, arrayType, int32Type, uint64(len(values)), values)
}

func (w *writer) numbers(key string, values []float32) {
	w.metadata.add(key, arrayType, float32Type, uint64(len(values)), values)
}

func (w *writer) texts(key string, values []string) {
	w.metadata.add(key, arrayType, stringType, uint64(len(values)))
	for _, value := range values {
		w.metadata.put(value)
	}
}

// setting writes nothing for nil.
func (w *writer) setting(key string, value any) {
	switch value := value.(type) {
	case string:
		w.text(key, value)
	case int:
		w.integer(key, value)
	case uint32:
		w.integer(key, int(value))
	case float32:
		w.number(key, value)
	case bool:
		w.flag(key, value)
	case []int32:
		w.integers(key, value)
	case []float32:
		w.numbers(key, value)
	case []bool:
		w.metadata.add(key, arrayType, boolType, uint64(len(value)), value)
	}
}

func (w *writer) tensor(name string, shape []int, kind uint32, values any) {
	w.describe(name, shape, kind, w.data.Len())
	w.data.put(values)
	w.data.align()
}

// describe takes the shape outermost first, which is the reverse of the format's order.
func (w *writer) describe(name string, shape []int, kind uint32, offset int) {
	w.tensors.add(name, uint32(len(shape)))
	for _, length := range slices.Backward(shape) {
		w.tensors.put(uint64(length))
	}
	w.tensors.put(kind, uint64(offset))
}

func (w *writer) file() []byte {
	var file section
	file.put([]byte("GGUF"), uint32(ggufVersion), w.tensors.entries, w.metadata.entries, w.metadata.Bytes(), w.tensors.Bytes())
	file.align()
	file.put(w.data.Bytes())
	return file.Bytes()
}
