package nn

import "reflect"

// Window returns the sliding window in config.json, or 0 if there is none.
func (b *Builder) Window() int {
	if b.IsGGUF() || !b.Has("sliding_window", "") {
		return 0
	}
	return b.Size("sliding_window", "", Required)
}

// Windows returns each layer's sliding window, or 0 for a global layer. Unless the checkpoint says which layers those
// are, they are the last of each period.
func (b *Builder) Windows(period int) []int {
	const hf, gguf = "sliding_window_pattern", "attention.sliding_window_pattern"
	windows := make([]int, b.LayerCount)
	if b.IsGGUF() && b.Count("", "attention.sliding_window", 0) == 0 {
		return windows
	}
	b.Ignore("sliding_window", "attention.sliding_window") // where no layer has one
	types := b.PerLayer("layer_types", "full_attention", "sliding_attention")
	var listed []float64
	if reflect.ValueOf(b.document.values[b.key(hf, gguf)]).Kind() != reflect.Slice {
		period = b.Size(hf, gguf, period)
	} else if listed = b.Numbers(hf, gguf); len(listed) != b.LayerCount {
		b.reject(hf, gguf, "a flag for each layer")
		return windows
	}
	for layer := range windows {
		slides := (layer+1)%period != 0
		if types != nil {
			slides = types[layer] == "sliding_attention"
		} else if listed != nil {
			slides = listed[layer] != 0
		}
		if slides {
			windows[layer] = b.Size("sliding_window", "attention.sliding_window", Required)
		}
	}
	return windows
}
