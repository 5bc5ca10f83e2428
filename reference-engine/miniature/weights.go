package miniature

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/convert"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// These are standard deviations. Each block adds about as much to the stream as the embedding does, whatever the
// family multiplies them by.
const (
	scoreSpread = 2 // of attention, which then heeds a few positions
	// logitSpread is that of the words. All other tokens have a quarter of it, and so are almost never chosen.
	logitSpread, wordLead = 8, 4
)

// drawer draws the same values on every platform.
type drawer struct {
	*nn.Network
	random *rand.Rand
	isWord map[int]bool
}

// drawWeights returns model.safetensors.
func drawWeights(network *nn.Network, words []int, seed uint64) []byte {
	d := drawer{network, rand.New(rand.NewPCG(seed, 0)), map[int]bool{}}
	for _, id := range words {
		d.isWord[id] = true
	}
	stored := map[string][]uint16{}
	var firsts []nn.Slot
	for _, slot := range network.Slots {
		if stored[slot.Name.HF] == nil {
			stored[slot.Name.HF], firsts = make([]uint16, slot.StoredLen()), append(firsts, slot)
		}
	}
	for _, slot := range network.Slots {
		draw, bits := d.drawFor(slot), stored[slot.Name.HF]
		for row := range slot.Rows {
			for column := range slot.Columns {
				bits[slot.Offset(row, column)] = uint16(math.Float32bits(stablemath.RoundBF16(draw(row))) >> 16)
			}
		}
	}
	var file convert.Safetensors
	for _, slot := range firsts {
		shape := slot.Shape()
		if strings.HasSuffix(slot.Name.HF, "conv1d.weight") {
			shape = []int{shape[0], 1, shape[1]} // as PyTorch has a filter for each channel
		}
		file.Add(slot.Name.HF, "BF16", shape, stored[slot.Name.HF])
	}
	return file.File()
}

// around draws evenly, with a mean and a standard deviation.
func (d drawer) around(mean, spread float32) float32 {
	const root3 = 1.7320508
	return mean + float32((float32(float32(d.random.Int32())/(1<<30))-1)*root3*spread)
}

func root(size int) float32 { return float32(math.Sqrt(float64(size))) }

// drawFor tells a slot's job by its name in GGUF, which the families share.
func (d drawer) drawFor(slot nn.Slot) func(row int) float32 {
	name, traits := slot.Name.GGUF, nn.Traits{}
	if slot.Layer != nn.NoLayer {
		traits = d.Traits(slot.Layer)
	}
	is := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains("."+name, "."+part) })
	}
	plain := func(mean, spread float32) func(int) float32 {
		return func(int) float32 { return d.around(mean, spread) }
	}
	embeddingScale, logitScale := d.Scales()
	wordSpread := 2 / embeddingScale

	if slot.Matrix != nil {
		spread := 1 / root(slot.Columns)
		switch {
		case is("output.", "token_embd.") && (d.TiedOutput || is("output.")):
			return func(row int) float32 {
				if d.isWord[row] {
					return d.around(0, wordSpread)
				}
				return d.around(0, wordSpread/wordLead)
			}
		case is("token_embd."):
			spread = 1 / embeddingScale
		case is("attn_q.", "attn_q_b.") && traits.ScoreSpread > 0:
			spread *= scoreSpread / traits.ScoreSpread
		case is("attn_output.", "ssm_out.", "ffn_down"):
			spread /= traits.ResidualScale
		case is("ffn_gate_inp.") && !traits.Selection.Sigmoid:
			spread *= 2 // The last expert to be chosen, which rounding may change, then weighs little.
		}
		return plain(0, spread)
	}

	gain := float32(1)
	switch {
	case is("ssm_dt"):
		return plain(-3, 1) // Heads remember from a few tokens to a hundred.
	case is("ssm_conv1d", "hc_attn_base", "hc_ffn_base", "indexer_compressor"):
		return plain(0, 0.5)
	case is("attn_sinks"):
		return plain(scoreSpread, 1)
	case is("bias", "ssm_a"):
		return plain(0, 0.25)
	case is("attn_q_norm."):
		gain = scoreSpread / traits.ScoreSpread
	case is("output_norm."):
		gain = logitSpread / (wordSpread * root(slot.Columns) * logitScale)
	}
	// What is left multiplies. It may be stored as its distance from 1, or in another unit.
	zero, unit, signed := float32(0), float32(1), is("output_norm.")
	if slot.Transform != nil {
		zero, unit = slot.Transform(0), slot.Transform(1)-slot.Transform(0)
	}
	return func(int) float32 {
		factor := d.around(gain, gain/8)
		// Random signs keep a model whose embedding is its output layer from repeating its input.
		if signed && d.random.IntN(2) == 0 {
			factor = -factor
		}
		return (factor - zero) / unit
	}
}
