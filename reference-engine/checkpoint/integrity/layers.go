package integrity

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// Draft (multi-token prediction) layers run only during speculative decoding, so damage in them can lie hidden.

var (
	// layerPattern takes the first part of a name that is a number. Any later one is an expert's.
	layerPattern = regexp.MustCompile(`^((?:[^.]*\.)+?)(\d{1,9})\.`)
	draftPattern = regexp.MustCompile(`(^|[._])(mtp|nextn|eh_proj)[._]`)
)

// draftLayers says which layers of a model are for drafting.
type draftLayers struct {
	// marked has the layers, by the start of their tensors' names, in which some name says so.
	marked map[string]bool
	// The configuration may say that count of them follow the first ordinary ones.
	ordinary, count int64
}

func (m model) findDrafts() *draftLayers {
	drafts := &draftLayers{marked: map[string]bool{}}
	for _, file := range m.files {
		for _, tensor := range file.header.Tensors {
			// The plain search spares most of 200,000 names the pattern.
			if name := tensor.Name; (strings.Contains(name, "mtp") || strings.Contains(name, "nextn") || strings.Contains(name, "eh_proj")) && draftPattern.MatchString(name) {
				drafts.marked[layerPattern.FindString(name)] = true
			}
		}
	}
	metadata := m.files[0].header.Metadata
	if architecture, ok := metadata.String("general.architecture"); ok {
		all, _ := metadata.Int(architecture + ".block_count")
		drafts.count, _ = metadata.Int(architecture + ".nextn_predict_layers")
		drafts.ordinary = all - drafts.count
		return drafts
	}
	setting := func(key string) int64 {
		return cmp.Or(gjson.GetBytes(m.config, key).Int(), gjson.GetBytes(m.config, "text_config."+key).Int())
	}
	drafts.ordinary, drafts.count = setting("num_hidden_layers"), setting("num_nextn_predict_layers")
	return drafts
}

// layerOf returns words such as "layer 3" or "draft (MTP) layer 61", or "" for a tensor outside the layers.
func (f *checkedFile) layerOf(tensor string) string {
	draft := draftPattern.MatchString(tensor) || strings.HasPrefix(path.Base(f.Name), "mtp-")
	match := layerPattern.FindStringSubmatch(tensor)
	switch {
	case match == nil && draft:
		return "draft (MTP) head"
	case match == nil:
		return ""
	}
	number, _ := strconv.ParseInt(match[2], 10, 64) // The pattern admits only digits.
	if d := f.drafts; d != nil {
		// The layers of a vision tower have numbers of their own.
		isText := match[1] == "blk." || strings.HasSuffix(match[1], "layers.") && !strings.Contains(match[1], "vis")
		draft = draft || d.marked[match[0]] || isText && d.ordinary > 0 && d.ordinary <= number && number < d.ordinary+d.count
	}
	if draft {
		return fmt.Sprintf("draft (MTP) layer %d", number)
	}
	return fmt.Sprintf("layer %d", number)
}

// describe names a tensor with its type and layer.
func (f *checkedFile) describe(tensor *checkpoint.Tensor) string {
	if layer := f.layerOf(tensor.Name); layer != "" {
		return fmt.Sprintf("tensor %.200q (%s, %s)", tensor.Name, tensor.Type, layer)
	}
	return fmt.Sprintf("tensor %.200q (%s)", tensor.Name, tensor.Type)
}

// position says where a byte of the tensor lies, in the file and among the values.
func position(t *checkpoint.Tensor, offset int64) string {
	if t.Type == quant.Unknown {
		return fmt.Sprintf("byte %d", offset)
	}
	element := (offset - t.Offset) / int64(t.Type.BlockBytes()) * int64(t.Type.BlockLen())
	if t.Type.Quantized() {
		return fmt.Sprintf("byte %d (the block from element %d)", offset, element)
	}
	return fmt.Sprintf("byte %d (element %d)", offset, element)
}
