package convert

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/x448/float16"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/arch"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// conversion is one model as both formats declare it.
type conversion struct {
	source       *checkpoint.Checkpoint
	folder, file *nn.Network
	written      arch.Written
	// from and to are the slots of those networks and of their MTP heads, in the same order.
	from, to []nn.Slot
}

// fusedOnlyInFolders are the tensors that llama.cpp's converter takes apart.
var fusedOnlyInFolders = []string{".ssm_in.", ".ffn_gate_up_exps."}

// newConversion declares the GGUF file, as an outline that has the tensors which the folder has.
func newConversion(source *checkpoint.Checkpoint, folder *nn.Network, dropHead bool) (*conversion, error) {
	c := &conversion{source: source, folder: folder, written: arch.HowWritten(folder.Architecture)}
	if source.Format() != checkpoint.Safetensors || c.written.GGUF == "" {
		return nil, fmt.Errorf("the engine knows no GGUF form of this %s model", folder.Architecture)
	}
	c.written.DropsHead = c.written.DropsHead || dropHead
	settings := folder.InGGUF()
	var err error
	if c.from, err = c.slots(folder); err != nil {
		return nil, err
	}
	if len(c.from) > len(folder.Slots) {
		countHead(settings, folder.LayerCount)
	}
	metadata, shapes := checkpoint.Metadata{"general.architecture": c.written.GGUF}, map[string][]int{}
	for key, value := range settings {
		metadata[c.written.GGUF+"."+key] = value
	}
	for _, slot := range c.from {
		if !slices.ContainsFunc(fusedOnlyInFolders, func(part string) bool { return strings.Contains(slot.Name.GGUF, part) }) {
			shapes[slot.Name.GGUF] = nil
		}
	}
	shapes["token_embd.weight"] = []int{folder.VocabSize, folder.HiddenSize}
	if c.file, err = arch.Build(checkpoint.Outline(nil, metadata, shapes)); err != nil {
		return nil, err
	}
	if c.to, err = c.slots(c.file); err != nil {
		return nil, err
	}
	for layer := range folder.LayerCount {
		if folder.Traits(layer).Rounded() != c.file.Traits(layer).Rounded() {
			return nil, fmt.Errorf("GGUF's settings cannot describe layer %d", layer)
		}
	}
	if !slices.EqualFunc(c.from, c.to, func(a, b nn.Slot) bool { return a.Rows == b.Rows && a.Columns == b.Columns }) {
		return nil, errors.New("GGUF's settings cannot describe its tensors")
	}
	return c, nil
}

// slots returns a network's own, and then those of its MTP head if it has one that GGUF keeps.
func (c *conversion) slots(network *nn.Network) ([]nn.Slot, error) {
	head, err := network.DeclareHead()
	if errors.Is(err, nn.ErrNoHead) || c.written.DropsHead {
		return network.Slots, nil
	} else if err != nil {
		return nil, err
	}
	return slices.Concat(network.Slots, head.Slots), nil
}

// countHead makes an MTP head the last of GGUF's layers.
func countHead(settings checkpoint.Metadata, layers int) {
	settings["block_count"], settings["nextn_predict_layers"] = uint32(layers+1), uint32(1)
	if recurrent, listed := settings["attention.recurrent_layers"].([]bool); listed {
		settings["attention.recurrent_layers"] = append(recurrent, false)
	}
}

type tensor struct {
	name   string
	shape  []int
	values []float32
	half   bool
}

// tensors moves each slot's values from where the folder keeps them to where GGUF does.
func (c *conversion) tensors() (tensors []*tensor, err error) {
	stored, byName := map[string][]float32{}, map[string]*tensor{}
	for index, from := range c.from {
		if stored[from.Name.HF] == nil {
			if stored[from.Name.HF], err = c.read(from); err != nil {
				return nil, fmt.Errorf("tensor %q: %w", from.Name.HF, err)
			}
		}
		to, source := c.to[index], stored[from.Name.HF]
		t := byName[to.Name.GGUF]
		if t == nil {
			// llama.cpp routes in float32.
			half := to.Matrix != nil && !strings.Contains(to.Name.GGUF, ".ffn_gate_inp")
			t = &tensor{to.Name.GGUF, to.Shape(), make([]float32, to.StoredLen()), half}
			byName[t.name], tensors = t, append(tensors, t)
		}
		for row := range from.Rows {
			for column := range from.Columns {
				value := source[from.Offset(row, column)]
				if from.Transform != nil && to.Transform == nil {
					value = from.Transform(value)
				}
				t.values[to.Offset(row, column)] = value
			}
		}
	}
	if name, divisors := c.folder.RopeDivisors(); divisors != nil {
		tensors = append(tensors, &tensor{name: name, shape: []int{len(divisors)}, values: divisors})
	}
	return c.suitLlamaCpp(tensors), nil
}

func (c *conversion) read(slot nn.Slot) ([]float32, error) {
	tensor, present := c.source.Tensor(slot.Name.HF)
	if !present || tensor.Len() != slot.StoredLen() {
		return nil, fmt.Errorf("it is missing, or does not have the shape %v", slot.Shape())
	}
	stored, err := io.ReadAll(c.source.Reader(tensor))
	if err != nil {
		return nil, err
	}
	values := make([]float32, tensor.Len())
	return values, tensor.Type.Dequantize(values, stored)
}

func (c *conversion) addTensors(w *writer) error {
	tensors, err := c.tensors()
	for _, t := range tensors {
		if !t.half {
			w.tensor(t.name, t.shape, f32Tensor, t.values)
			continue
		}
		halves := make([]uint16, len(t.values))
		for i, value := range t.values {
			half := float16.Fromfloat32(value)
			if !half.IsFinite() {
				return fmt.Errorf("tensor %q: %g does not fit in F16", t.name, value)
			}
			halves[i] = half.Bits()
		}
		w.tensor(t.name, t.shape, f16Tensor, halves)
	}
	return err
}
