package tokenizer

import (
	"bytes"
	"encoding/json"
)

const digitPattern = `\p{N}`

// preTokenizers are what GGUF's names stand for in tokenizer.json.
var preTokenizers = map[string]struct {
	patterns     []string
	ignoreMerges bool
}{
	"llama-bpe": {[]string{llama3Pattern}, true},
	"dbrx":      {[]string{llama3Pattern}, false},
	"qwen2":     {[]string{qwen2Pattern}, false},
	"smollm":    {[]string{digitPattern, gpt2Pattern}, false},
	"gpt-2":     {[]string{gpt2Pattern}, false},
	"tekken":    {[]string{tekkenPattern}, true},
}

type object = map[string]any

// JSON returns tokenizer.json.
func (p *Portable) JSON() ([]byte, error) {
	added := []addedToken{}
	for id, kind := range p.Kinds {
		if kind != Normal {
			added = append(added, addedToken{ID: int32(id), Content: p.Spellings[id], Special: kind == Control})
		}
	}
	file := p.byteLevelSteps()
	if p.SentencePiece() {
		file = p.sentencePieceSteps()
	}
	file["version"], file["added_tokens"], file["post_processor"] = "1.0", added, p.postProcessor()
	file["model"] = struct {
		Type         string           `json:"type"`
		ByteFallback bool             `json:"byte_fallback"`
		IgnoreMerges bool             `json:"ignore_merges"`
		Vocab        map[string]int32 `json:"vocab"`
		Merges       []string         `json:"merges"`
	}{"BPE", p.SentencePiece(), preTokenizers[p.PreTokenizer].ignoreMerges, p.ids(), append([]string{}, p.Merges...)}

	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(file)
	return text.Bytes(), err
}

// Settings returns the content of tokenizer_config.json.
func (p *Portable) Settings() map[string]any {
	settings := object{"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": false}
	for name := range p.Named {
		// transformers would hide one that is visible.
		if id, _ := p.NamedID(name); p.Kinds[id] == Control {
			settings[name] = p.Spellings[id]
		}
	}
	return settings
}

func (p *Portable) byteLevelSteps() object {
	byteLevel := object{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false}
	var steps []object
	for _, pattern := range preTokenizers[p.PreTokenizer].patterns {
		steps = append(steps, object{"type": "Split", "pattern": object{"Regex": pattern}, "behavior": "Isolated", "invert": false})
	}
	return object{"normalizer": nil, "pre_tokenizer": object{"type": "Sequence", "pretokenizers": append(steps, byteLevel)}, "decoder": byteLevel}
}

func (p *Portable) sentencePieceSteps() object {
	replace := func(from, to string) object {
		return object{"type": "Replace", "pattern": object{"String": from}, "content": to}
	}
	normalizers := []object{replace(" ", metaspace)}
	decoders := []object{replace(metaspace, " "), {"type": "ByteFallback"}, {"type": "Fuse"}}
	if p.SpacePrefix {
		normalizers = append(normalizers, object{"type": "Prepend", "prepend": metaspace})
		decoders = append(decoders, object{"type": "Strip", "content": " ", "start": 1, "stop": 0})
	}
	return object{
		"normalizer":    object{"type": "Sequence", "normalizers": normalizers},
		"pre_tokenizer": nil,
		"decoder":       object{"type": "Sequence", "decoders": decoders},
	}
}

func (p *Portable) postProcessor() object {
	if !p.AddBOS {
		return nil
	}
	text := p.Named["bos_token"]
	id, _ := p.Whole(text)
	piece := func(kind, name string) object { return object{kind: object{"id": name, "type_id": 0}} }
	bos := piece("SpecialToken", text)
	return object{
		"type":           "TemplateProcessing",
		"single":         []object{bos, piece("Sequence", "A")},
		"pair":           []object{bos, piece("Sequence", "A"), bos, piece("Sequence", "B")},
		"special_tokens": object{text: object{"id": text, "ids": []int32{id}, "tokens": []string{text}}},
	}
}
