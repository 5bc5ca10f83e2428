package history

import (
	"fmt"
	"strings"
)

// Declared is what the user says of a target, and so what it is held to. Zero values declare nothing.
type Declared struct {
	// ContextLength is the number of tokens that one request may take, prompt and reply together.
	ContextLength int `json:"context_length,omitempty"`
	// KVCache is the type of the key-value cache: f16, fp8, q8_0 or q4_0.
	KVCache string `json:"kv_cache,omitempty"`
	// Quantization is what the server turns the weights into as it loads them: int8, fp8 or int4.
	Quantization string `json:"quantization,omitempty"`
	// CompressionThreshold is the number of prompt tokens above which the server may drop some.
	CompressionThreshold int `json:"compression_threshold,omitempty"`
	// BitDeterministic promises that a greedy request always gets the same tokens and logprobs.
	BitDeterministic bool `json:"bit_deterministic,omitempty"`
	// Dedicated says that nobody else uses the server, so its prefix cache may be emptied.
	Dedicated bool `json:"dedicated,omitempty"`
	// Unsupported has what the server lacks by design: features such as "tools", and request fields such as "n" or "tool_choice=required".
	Unsupported []string `json:"unsupported,omitempty"`
}

// property is one declaration, as a word for --declare and in plain words.
type property struct {
	declared   bool
	word, text string
}

func (d Declared) properties() []property {
	return []property{
		{d.ContextLength > 0, fmt.Sprintf("context_length=%d", d.ContextLength), fmt.Sprintf("context of %d tokens", d.ContextLength)},
		{d.KVCache != "", "kv_cache=" + d.KVCache, d.KVCache + " KV cache"},
		{d.Quantization != "", "quantization=" + d.Quantization, "quantizes to " + d.Quantization + " on load"},
		{d.CompressionThreshold > 0, fmt.Sprintf("compression_threshold=%d", d.CompressionThreshold), fmt.Sprintf("compression above %d tokens", d.CompressionThreshold)},
		{d.BitDeterministic, "bit_deterministic", "bit-deterministic"},
		{d.Dedicated, "dedicated", "dedicated"},
		{len(d.Unsupported) > 0, "unsupported=" + strings.Join(d.Unsupported, ","), "no " + strings.Join(d.Unsupported, ", no ")},
	}
}

// String lists what is declared, such as "context of 4096 tokens, q8_0 KV cache".
func (d Declared) String() string {
	var parts []string
	for _, p := range d.properties() {
		if p.declared {
			parts = append(parts, p.text)
		}
	}
	return strings.Join(parts, ", ")
}

// Flags returns the words of a command line that declare the same.
func (d Declared) Flags() (words []string) {
	for _, p := range d.properties() {
		if p.declared {
			words = append(words, "--declare", p.word)
		}
	}
	return words
}
