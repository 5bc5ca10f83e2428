package convert

import (
	"fmt"
	"slices"
	"strings"
)

// suitLlamaCpp does what llama.cpp needs of the tensors, and their declarations do not say.
func (c *conversion) suitLlamaCpp(tensors []*tensor) []*tensor {
	present := map[string]bool{}
	for _, t := range tensors {
		present[t.name] = true
	}
	for _, t := range slices.Clone(tensors) {
		if c.written.Tiled {
			c.tile(t)
		}
		if strings.Contains(t.name, ".ssm_conv1d_") {
			t.shape = []int{1, t.shape[0], 1, t.shape[1]}
		}
		// Older builds want an indexer even in a layer that shares a selection.
		if part, is := strings.CutPrefix(t.name, "blk.0.indexer"); is {
			for layer := range c.file.LayerCount {
				if name := fmt.Sprintf("blk.%d.indexer%s", layer, part); !present[name] {
					tensors = append(tensors, &tensor{name, t.shape, t.values, t.half})
				}
			}
		}
	}
	return tensors
}

// tile reorders a delta net's value heads: a folder has those of one key head together, and GGUF has them take turns.
func (c *conversion) tile(t *tensor) {
	settings := c.folder.InGGUF()
	size := func(key string) int {
		value, _ := settings.Int("ssm." + key)
		return int(value)
	}
	keyHeads, heads, width := size("group_count"), size("time_step_rank"), size("inner_size")
	var runs [][]float32 // each of which is all the heads
	switch parts := strings.Split(t.name, "."); parts[min(2, len(parts)-1)] {
	case "attn_qkv", "ssm_conv1d": // whose last rows are the values'
		runs = [][]float32{t.values[len(t.values)-width*t.shape[1]:]}
	case "attn_gate", "ssm_beta", "ssm_alpha", "ssm_a", "ssm_dt":
		runs = [][]float32{t.values}
	case "ssm_out":
		runs = slices.Collect(slices.Chunk(t.values, width))
	}
	for _, run := range runs {
		grouped, length := slices.Clone(run), len(run)/heads
		for head := range heads {
			copy(run[head*length:][:length], grouped[(head%keyHeads*(heads/keyHeads)+head/keyHeads)*length:])
		}
	}
}
