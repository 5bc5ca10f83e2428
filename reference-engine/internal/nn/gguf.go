package nn

import (
	"maps"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// This file says in GGUF's terms what a folder's network computes. Most of that is noted as the settings are read, since
// each is asked for under both names. The rest, which GGUF counts in other ways, is taken from the blocks.

// note keeps the value of a setting that both formats have, outside any object but text_config.
func (s Settings) note(hf, gguf string, value any) {
	if hf != "" && gguf != "" && (s.prefix == "" || s.prefix == "text_config.") {
		s.noted[gguf] = value
	}
}

// NoteForGGUF gives the value of a setting that the formats keep in different places.
func (b *Builder) NoteForGGUF(key string, value any) { b.noted[key] = value }

// noteRope replaces what has been noted of RoPE, so that the last one to be read counts.
func (b *Builder) noteRope(r Rope) {
	maps.DeleteFunc(b.noted, func(key string, _ any) bool { return strings.HasPrefix(key, "rope.scaling.") })
	b.noted["rope.freq_base"] = float32(r.base)
	if r.kind == "linear" || r.kind == "yarn" {
		b.noted["rope.scaling.type"], b.noted["rope.scaling.factor"] = r.kind, float32(r.factor)
	}
	if r.kind != "yarn" {
		return
	}
	b.noted["rope.scaling.original_context_length"] = uint32(r.originalContext)
	b.noted["rope.scaling.yarn_beta_fast"], b.noted["rope.scaling.yarn_beta_slow"] = float32(r.highTurns), float32(r.lowTurns)
	if r.fractionalBounds {
		b.noted["rope.scaling.yarn_truncate"] = false
	}
	if r.allDimensions != 0 {
		b.noted[yarnMultiplier] = float32(r.allDimensions)
	}
}

const yarnMultiplier = "rope.scaling.yarn_log_multiplier"

// noteSections keeps the sections of multimodal RoPE, which do not matter to text, and which llama.cpp demands.
func (b *Builder) noteSections() {
	sections := []int32{11, 11, 10, 0}
	for index, pairs := range b.RopeSettings().Numbers("mrope_section", "") {
		sections[index%len(sections)] = int32(pairs)
	}
	b.noted["rope.dimension_sections"] = sections
}

// RopeDivisors returns the tensor in which GGUF keeps the kinds of RoPE scaling that it has no settings for, or nil.
func (n *Network) RopeDivisors() (name string, divisors []float32) {
	for r, rotation := range n.rotations {
		if r.kind != "llama3" && r.kind != "proportional" {
			continue
		}
		plain := Rope{size: r.size, base: r.base, factor: 1}
		divisors = make([]float32, len(rotation.Frequencies))
		for pair, frequency := range rotation.Frequencies {
			divisors[pair] = min(plain.frequency(pair)/frequency, neverTurns)
		}
	}
	return ropeDivisors.GGUF, divisors
}

// InGGUF offers the settings of a folder's network under GGUF's names, without the architecture's. Which of them an
// architecture takes shows when they are built as an outline: see Asked.
func (n *Network) InGGUF() checkpoint.Metadata {
	m, layers := maps.Clone(n.builder.noted), make([]Traits, n.LayerCount)
	for index := range layers {
		layers[index] = n.Traits(index)
	}
	for _, key := range []string{"nextn_predict_layers", "norm_top_k_prob", "attention.sliding_window", "expert_shared_count", "leading_dense_block_count"} {
		delete(m, key)
	}
	m["attention.head_count"] = uint32(n.Heads)
	if size := slices.Max(each(layers, func(t Traits) int32 { return int32(t.feedForwardSize) })); size > 0 {
		m["feed_forward_length"] = sizes(layers, func(t Traits) int { return t.feedForwardSize }, false)
	}
	_, isKDA := m["kda.head_dim"] // whose layers are told by having no keys
	m["attention.head_count_kv"] = sizes(layers, func(t Traits) int { return t.keyValueHeads }, isKDA)
	if !slices.ContainsFunc(layers, func(t Traits) bool { return t.Rotated > 0 || t.latent }) {
		m["rope.scaling.finetuned"] = false // Granite's switch for RoPE
	}
	describeHeads(m, layers)
	describeWindows(m, layers)
	describeExperts(m, layers)
	for _, layer := range n.decoder.Layers {
		switch block := layer[0].block.(type) {
		case *latentAttention:
			block.describe(m, layers)
		case *delta:
			block.describe(m, layers)
		}
	}
	return m
}

// Asked returns those of an outline's settings that its architecture has read.
func (n *Network) Asked() checkpoint.Metadata {
	asked := maps.Clone(n.builder.document.values)
	maps.DeleteFunc(asked, func(key string, _ any) bool { return !n.builder.read[key] })
	return asked
}

func each[T any](layers []Traits, of func(Traits) T) (values []T) {
	for _, t := range layers {
		values = append(values, of(t))
	}
	return values
}

// sizes returns one size, or if the layers differ a list. A layer that has none differs only if zeroCounts.
func sizes(layers []Traits, of func(Traits) int, zeroCounts bool) any {
	all := each(layers, func(t Traits) int32 { return int32(of(t)) })
	largest := slices.Max(all)
	if slices.ContainsFunc(all, func(size int32) bool { return size != largest && (size > 0 || zeroCounts) }) {
		return all
	}
	return uint32(largest)
}

// describeHeads gives the sizes of the layers with a window, and of the others, which win where GGUF has only one.
func describeHeads(m checkpoint.Metadata, layers []Traits) {
	for _, suffix := range []string{"_swa", ""} {
		for _, t := range layers {
			if t.headSize > 0 && (t.Window > 0) == (suffix != "") {
				for _, suffix := range []string{suffix, ""} {
					m["attention.key_length"+suffix], m["attention.value_length"+suffix] = uint32(t.headSize), uint32(t.headSize)
					if t.Rotated > 0 {
						m["rope.dimension_count"+suffix] = uint32(t.Rotated)
					}
				}
			}
		}
	}
}

func describeWindows(m checkpoint.Metadata, layers []Traits) {
	window := slices.Max(each(layers, func(t Traits) int { return t.Window }))
	if window == 0 {
		return
	}
	slides := each(layers, func(t Traits) bool { return t.Window > 0 })
	m["attention.sliding_window"], m["attention.sliding_window_pattern"] = uint32(window), slides
	// llama.cpp reads a list only in Gemma 4, and otherwise a period.
	if period := periodOf(slides); period > 0 && !m.Has("attention.shared_kv_layers") {
		m["attention.sliding_window_pattern"] = period
	}
}

// periodOf returns n if just every n-th flag is false, and otherwise 0.
func periodOf(flags []bool) uint32 {
	period := slices.Index(flags, false) + 1
	for index, flag := range flags {
		if period == 0 || flag == ((index+1)%period == 0) {
			return 0
		}
	}
	return uint32(period)
}

func describeExperts(m checkpoint.Metadata, layers []Traits) {
	first := slices.IndexFunc(layers, func(t Traits) bool { return t.Selection.Used > 0 })
	if first < 0 {
		return
	}
	t := layers[first]
	m["leading_dense_block_count"], m["expert_shared_count"] = uint32(first), uint32(t.sharedExperts)
	if t.Selection.Sigmoid {
		m["expert_gating_func"] = uint32(ggufSigmoid)
	}
	if t.Activation.Limit > 0 {
		limits := each(layers, func(t Traits) float32 { return t.Activation.Limit })
		m["swiglu_clamp_exp"], m["swiglu_clamp_shexp"] = limits, limits
	}
}

func (a *latentAttention) describe(m checkpoint.Metadata, layers []Traits) {
	m["attention.key_length"], m["attention.value_length"] = uint32(a.rank+a.rotatedSize), uint32(a.rank)
	m["attention.key_length_mla"] = uint32(a.plainSize + a.rotatedSize)
	if a.rope.allDimensions != 0 {
		m[yarnMultiplier] = float32(0.1 * a.rope.allDimensions)
	}
	if a.Indexer != nil {
		m["attention.indexer.types"] = each(layers, func(t Traits) bool { return t.indexes || !t.latent })
		m["attention.indexer.kpool_select_tail"], m["attention.layer_norm_epsilon"] = true, float32(1e-6)
	}
}

func (d *delta) describe(m checkpoint.Metadata, layers []Traits) {
	m["ssm.conv_kernel"], m["ssm.inner_size"] = uint32(d.taps), uint32(d.rule.ValueHeads*d.rule.ValueSize)
	m["kda.head_dim"], m["kda.gate_lower_bound"] = uint32(d.rule.KeySize), d.rule.Floor
	recurrent := each(layers, func(t Traits) bool { return t.recurrent })
	m["attention.recurrent_layers"] = recurrent
	if period := periodOf(recurrent); period > 0 {
		m["full_attention_interval"] = period
	}
}
