package convert

import (
	"encoding/binary"
	"io"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/x448/float16"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

const q4KTensor = 12

// Synthetic is a model of random weights, for measuring what its shape costs.
type Synthetic struct {
	Architecture string
	Tokenizer    *tokenizer.Portable
	VocabSize    int
	// Settings are named without the architecture. Each is an int, a float32 or an []int32.
	Settings map[string]any
	Tensors  []SyntheticTensor
}

// SyntheticTensor is F32 with one Value throughout, or if that is 0 a matrix of random Q4_K blocks.
type SyntheticTensor struct {
	Name  string
	Shape []int
	Value float32
}

func (t SyntheticTensor) stored() (kind uint32, size int) {
	values := 1
	for _, length := range t.Shape {
		values *= length
	}
	if t.Value != 0 {
		return f32Tensor, 4 * values
	}
	return q4KTensor, quant.Q4_K.Bytes(values)
}

// Write streams the model as a GGUF file. Each tensor's size must be a multiple of 32 bytes.
func (s Synthetic) Write(out io.Writer) error {
	var w writer
	w.text("general.architecture", s.Architecture)
	for _, key := range slices.Sorted(maps.Keys(s.Settings)) {
		w.setting(s.Architecture+"."+key, s.Settings[key])
	}
	if err := addTokenizer(&w, s.Tokenizer, s.VocabSize); err != nil {
		return err
	}
	offset := 0
	for _, t := range s.Tensors {
		kind, size := t.stored()
		w.describe(t.Name, t.Shape, kind, offset)
		offset += size
	}
	_, err := out.Write(w.file())

	// Stretches of one pool of noise are much quicker to write than billions of draws.
	const stretchBlocks = 1 << 13
	random, blockBytes := rand.New(rand.NewPCG(1, 2)), quant.Q4_K.BlockBytes()
	noise := randomQ4K(random, 2*stretchBlocks)
	for _, t := range s.Tensors {
		_, size := t.stored()
		if t.Value != 0 && err == nil {
			err = binary.Write(out, binary.LittleEndian, slices.Repeat([]float32{t.Value}, size/4))
		}
		for ; t.Value == 0 && size > 0 && err == nil; size -= stretchBlocks * blockBytes {
			_, err = out.Write(noise[random.IntN(stretchBlocks)*blockBytes:][:min(size, stretchBlocks*blockBytes)])
		}
	}
	return err
}

// randomQ4K returns blocks of weights that lie evenly within about ±0.02.
func randomQ4K(random *rand.Rand, blocks int) (noise []byte) {
	const scale, meanNibble = 0.02 / 7.5 / 63, 7.5
	for range blocks {
		noise = binary.LittleEndian.AppendUint16(noise, float16.Fromfloat32(scale).Bits())
		noise = binary.LittleEndian.AppendUint16(noise, float16.Fromfloat32(scale*meanNibble).Bits())
		noise = append(noise, slices.Repeat([]byte{0xff}, 12)...) // Each group's multipliers are 63.
		for range 16 {
			noise = binary.LittleEndian.AppendUint64(noise, random.Uint64())
		}
	}
	return noise
}
