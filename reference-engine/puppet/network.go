package puppet

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/inferdiff/inferdiff/reference-engine/internal/convert"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/script"
)

// The network is a Llama of one layer with two heads, one for each digit of the next token's id.
//
// Every token asks the same question. A script word's key is turned ahead by the distance at which it is due, so that
// RoPE aligns it with the query there and nowhere else. The head copies the word's digit, and the tied output layer
// finds the token that has both. Any other token's key is weaker, and aligned at distance 0: where no word is due, a
// token attends to itself, and that ends the turn.
const (
	width         = 32 // which, times the vocabulary, is the file's size and a token's cost
	heads         = 2
	headSize      = 64
	contextLength = 65536
	// With so low a base, a key scores 0.89 of its peak one token away, and under 0.5 beyond two, throughout the context.
	ropeBase = 10
	// peak is the highest attention score, in nats. The due word then leads by over 20, and bfloat16 errs by about 2.
	peak = 320
)

// The features of an embedding: the bits of two digits, each 1 or -1, and one of the flags after them.
const (
	digitBits = 10
	plainFlag = heads * digitBits
	endFlag   = plainFlag + 1
	rowFlags  = endFlag + 1
	// Each embedding has so many features that are not 0, and so the same norm.
	features = heads*digitBits + 1
)

// strength ranks the keys. A shorter row wins, since a longer one that is due with it belongs to an earlier turn.
func strength(row int) float64 { return 1 - float64(row)/10 }

const (
	// drown is how much more a copied bit counts than the current token's own.
	drown = 8
	// lead is about how far, in nats, the scripted token is ahead of any other.
	lead = 30
)

type matrix struct {
	columns int
	values  []float32
}

func newMatrix(rows, columns int) matrix { return matrix{columns, make([]float32, rows*columns)} }

func (m matrix) set(row, column int, value float64) { m.values[row*m.columns+column] = float32(value) }

func filled(count int, value float64) []float32 {
	return slices.Repeat([]float32{float32(value)}, count)
}

func embedding(p *script.Puppet) matrix {
	base := p.Base()
	m := newMatrix(p.Sayable+len(script.Rows)*base, width)
	embed := func(id, high, low, flag int) {
		for bit := range heads * digitBits {
			m.set(id, bit, float64((high<<digitBits|low)>>bit&1*2-1))
		}
		m.set(id, flag, 1)
	}
	for id := range p.Sayable {
		flag := plainFlag
		if id == int(p.End) {
			flag = endFlag
		}
		embed(id, id/base, id%base, flag)
	}
	for word := range len(script.Rows) * base {
		embed(p.Sayable+word, word%base, word%base, rowFlags+word/base)
	}
	return m
}

// addressing returns the projections to queries and keys. Head 0 reads the nearer row, which has the low digits.
func addressing() (query, key matrix) {
	const pairs = headSize / 2
	query, key = newMatrix(heads*headSize, width), newMatrix(heads*headSize, width)
	for head := range heads {
		for flag := plainFlag; flag < rowFlags+len(script.Rows); flag++ {
			distance, size := 0, strength(len(script.Rows))
			if row := flag - rowFlags; row >= 0 {
				distance, size = (head+1)*script.Rows[row]-1, strength(row)
			}
			for pair := range pairs {
				frequency := stablemath.Exp(-float64(pair) / pairs * stablemath.Log(ropeBase))
				sin, cos := stablemath.SinCos(frequency * float64(distance))
				query.set(head*headSize+pair, flag, peak*math.Sqrt(headSize)/pairs)
				key.set(head*headSize+pair, flag, size*cos)
				key.set(head*headSize+pairs+pair, flag, size*sin)
			}
		}
	}
	return query, key
}

// copying returns the projections to values and from them.
func copying() (value, output matrix) {
	value, output = newMatrix(heads*headSize, width), newMatrix(width, heads*headSize)
	for head := range heads {
		first := head * headSize
		for bit := range digitBits {
			value.set(first+bit, bit, 1)
			output.set(head*digitBits+bit, first+bit, drown)
		}
		isWord, isOther := first+digitBits, first+digitBits+1
		// This brings the scripted token's logit near 0, where a repetition penalty, being a factor, does little.
		output.set(plainFlag, isWord, -digitBits*drown)
		output.set(endFlag, isWord, -digitBits*drown)
		for row := range script.Rows {
			value.set(isWord, rowFlags+row, 1)
			output.set(rowFlags+row, isWord, -2*digitBits*drown) // A word is never said.
		}
		value.set(isOther, plainFlag, 1)
		value.set(isOther, endFlag, 1)
		output.set(endFlag, isOther, 6*digitBits*drown) // which outweighs every bit
	}
	return value, output
}

// weights returns model.safetensors.
func weights(p *script.Puppet) []byte {
	query, key := addressing()
	value, output := copying()
	// The stream's root mean square, in units of drown, while a script is read: the bits, and the flags that copying sets.
	const flag = heads * digitBits
	stream := math.Sqrt(float64(heads*digitBits+2*flag*flag+len(script.Rows)*4*flag*flag) / width)
	// Too small to matter, but zeros look like damage.
	idle := matrix{width, filled(width*width, 1.0/1024)}

	const layer = "model.layers.0."
	var file convert.Safetensors
	for _, tensor := range []struct {
		name string
		matrix
	}{
		{"model.embed_tokens", embedding(p)},
		{layer + "input_layernorm", matrix{values: filled(width, math.Sqrt(float64(features)/width))}},
		{layer + "self_attn.q_proj", query},
		{layer + "self_attn.k_proj", key},
		{layer + "self_attn.v_proj", value},
		{layer + "self_attn.o_proj", output},
		{layer + "post_attention_layernorm", matrix{values: filled(width, 1)}},
		{layer + "mlp.gate_proj", idle},
		{layer + "mlp.up_proj", idle},
		{layer + "mlp.down_proj", idle},
		{"model.norm", matrix{values: filled(width, stream*lead/2)}},
	} {
		shape, bits := []int{len(tensor.values)}, make([]uint16, len(tensor.values))
		if tensor.columns > 0 {
			shape = []int{len(tensor.values) / tensor.columns, tensor.columns}
		}
		for i, value := range tensor.values {
			bits[i] = float16.Fromfloat32(value).Bits()
		}
		file.Add(tensor.name+".weight", "F16", shape, bits)
	}
	return file.File()
}

// networkSettings is the part of config.json that does not depend on the tokenizer.
func networkSettings() object {
	return object{
		"architectures": []string{"LlamaForCausalLM"}, "model_type": "llama", "torch_dtype": "float16",
		"num_hidden_layers": 1, "hidden_size": width, "intermediate_size": width, "hidden_act": "silu",
		"num_attention_heads": heads, "num_key_value_heads": heads, "head_dim": headSize,
		"max_position_embeddings": contextLength, "rope_theta": json.Number(fmt.Sprintf("%d.0", ropeBase)),
		"rms_norm_eps": 1e-6, "tie_word_embeddings": true,
	}
}
