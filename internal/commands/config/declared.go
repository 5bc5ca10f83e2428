package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// declaredFields are the keys of a target that --declare takes too.
type declaredFields struct {
	ContextLength        int              `json:"context_length" range:"1,1e9"`
	KVCache              string           `json:"kv_cache" oneof:"f16,fp8,q8_0,q4_0"`
	Quantization         string           `json:"quantization" oneof:"int8,fp8,int4"`
	CompressionThreshold int              `json:"compression_threshold" range:"1,1e9"`
	BitDeterministic     bool             `json:"bit_deterministic"`
	Dedicated            bool             `json:"dedicated"`
	Unsupported          *strictyaml.Node `json:"unsupported"`
}

// declared adds the fields' unsupported features to those that are known.
func (f declaredFields) declared(unsupported []string) (history.Declared, error) {
	more, err := decodeUnsupported(f.Unsupported)
	return history.Declared{
		ContextLength: f.ContextLength, KVCache: f.KVCache, Quantization: f.Quantization, CompressionThreshold: f.CompressionThreshold,
		BitDeterministic: f.BitDeterministic, Dedicated: f.Dedicated, Unsupported: slices.Concat(unsupported, more),
	}, err
}

var requestField = regexp.MustCompile(`^[A-Za-z_]\w*(=\S+)?$`)

// decodeUnsupported takes a list of names, or names with commas between them.
func decodeUnsupported(node *strictyaml.Node) (names []string, _ error) {
	if node == nil {
		return nil, nil
	}
	items := node.Items
	if node.Kind != strictyaml.List {
		items = []*strictyaml.Node{node}
	}
	for _, item := range items {
		text, err := item.Word("unsupported")
		if err != nil {
			return nil, err
		}
		for name := range strings.SplitSeq(text, ",") {
			if name = strings.TrimSpace(name); !slices.Contains(history.Declarable(), name) && !requestField.MatchString(name) {
				return nil, item.Errorf("%.40q is neither a feature nor a request's field%s", name, strictyaml.Suggest(name, history.Declarable()))
			}
			names = append(names, name)
		}
	}
	return names, nil
}

// Declare lays one word of --declare, KEY=VALUE or a KEY that is true, over what is declared already.
func Declare(d history.Declared, word string) (history.Declared, error) {
	key, value, hasValue := strings.Cut(word, "=")
	if !hasValue {
		value = "true"
	}
	if strings.TrimSpace(key) == "" || strings.TrimSpace(value) == "" || strings.ContainsAny(word, "\r\n") {
		return d, fmt.Errorf("--declare %q is not KEY=VALUE, such as unsupported=tools", word)
	}
	documents, err := strictyaml.Parse("--declare", strings.NewReader(fmt.Sprintf("%s: %s", strictyaml.QuoteJSON(key), value)))
	if err != nil {
		return d, err
	}
	fields := declaredFields{d.ContextLength, d.KVCache, d.Quantization, d.CompressionThreshold, d.BitDeterministic, d.Dedicated, nil}
	if err := documents[0].Decode("a declaration", &fields); err != nil {
		return d, err
	}
	return fields.declared(d.Unsupported)
}
