package tokenizer

import (
	"errors"
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

const ggufPrefix = "tokenizer.ggml."

// noToken is -1, which some configurations give for a token that they lack, stored without a sign.
const noToken = 1<<32 - 1

// documentEnders stop a reply from a GGUF file, as they do in llama.cpp. The format has no place for the
// list in generation_config.json, where Qwen and Llama 3 name their end-of-text token.
var documentEnders = []string{
	"<|endoftext|>", "<|end_of_text|>", "<｜end▁of▁sentence｜>", "<eos>",
	"<|fim_pad|>", "<fim_pad>", "<|repo_name|>", "<reponame>", "<|file_sep|>",
}

// family is what a GGUF file leaves unsaid and only implies by its pre-tokenizer's name. That never
// includes NFC: the file does not record a normalizer, and models that share a name differ in it.
type family struct {
	name          string // under which Portable writes it, or "" if tokenizer.json is not written for it
	normalizers   []normalizer
	splitters     []splitter
	sentencePiece bool
	mergesByScore bool // and not by a list
	ignoreMerges  bool
	addBOS        bool // unless add_bos_token says otherwise
	needsBOS      bool // whatever it says, as in llama.cpp: Gemma 4's first files are wrong
}

// These are the models' own patterns. For Tekken and o200k llama.cpp has only approximations, which differ from release
// to release.
const (
	lowerWord     = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+`
	upperWord     = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*`
	contraction   = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
	spaces        = `\s*[\r\n]+|\s+(?!\S)|\s+`
	tekkenPattern = lowerWord + `|` + upperWord + `|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|` + spaces
	o200kPattern  = lowerWord + contraction + `?|` + upperWord + contraction + `?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|` + spaces
	qwen35Pattern = contraction + `|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|` + spaces
)

// Kimi's is o200k's with Han characters kept apart.
const (
	kimiUpper   = `(?:(?!\p{Han})[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])`
	kimiLower   = `(?:(?!\p{Han})[\p{Ll}\p{Lm}\p{Lo}\p{M}])`
	kimiPattern = `\p{Han}+|[^\r\n\p{L}\p{N}]?` + kimiUpper + `*` + kimiLower + `+` + contraction + `?|[^\r\n\p{L}\p{N}]?` +
		kimiUpper + `+` + kimiLower + `*` + contraction + `?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|` + spaces
)

var deepSeekPatterns = []string{
	`\p{N}{1,3}`,
	"[\u4e00-\u9fa5\u3040-\u30ff]+",
	"[!-/:-@\\[-`{-~][A-Za-z]+" + `|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|` + spaces,
}

func (f family) splittingOn(patterns ...string) (family, error) {
	for _, pattern := range patterns {
		stage, err := splitOnPattern(pattern, true)
		if err != nil {
			return f, err
		}
		f.splitters = append(f.splitters, stage)
	}
	return f, nil
}

func familyNamed(name string) (family, error) {
	switch name {
	case "llama-bpe", "llama3", "llama-v3":
		return family{name: "llama-bpe", splitters: []splitter{isolate(matchLlama3)}, ignoreMerges: true, addBOS: true}, nil
	case "smaug-bpe", "dbrx":
		return family{name: "dbrx", splitters: []splitter{isolate(matchLlama3)}}, nil
	case "qwen2", "deepseek-r1-qwen", "megrez", "stablelm2":
		return family{name: "qwen2", splitters: []splitter{isolate(matchQwen2)}}, nil
	case "smollm", "starcoder", "refact", "codeshell", "command-r", "exaone", "minerva-7b":
		return family{name: "smollm", splitters: []splitter{isolate(matchDigit), isolate(matchGPT2)}}, nil
	case "gpt-2", "phi-2", "mpt", "olmo":
		return family{name: "gpt-2", splitters: []splitter{isolate(matchGPT2)}}, nil
	case "tekken", "pixtral":
		return family{name: "tekken", ignoreMerges: true, addBOS: true}.splittingOn(tekkenPattern)
	case "glm4", "glm5":
		return family{splitters: []splitter{isolate(matchLlama3)}, ignoreMerges: true}, nil
	case "qwen35":
		return family{}.splittingOn(qwen35Pattern)
	case "gpt-4o":
		return family{}.splittingOn(o200kPattern)
	case "deepseek-v3":
		return family{}.splittingOn(deepSeekPatterns...)
	case "kimi-k2":
		return family{}.splittingOn(kimiPattern)
	case "default":
		return family{splitters: llamaCppDefault()}, nil
	}
	return family{}, fmt.Errorf("unsupported pre-tokenizer %.80q in %spre; the supported families are llama-bpe, dbrx, qwen2, qwen35, smollm, tekken, glm4, gpt-4o, deepseek-v3, kimi-k2, gpt-2 and default", name, ggufPrefix)
}

func ggufFamily(values checkpoint.Metadata) (family, error) {
	values = mendOllama(values)
	switch model, ok := values.String(ggufPrefix + "model"); {
	case !ok:
		return family{}, errors.New("the GGUF file has no tokenizer: " + ggufPrefix + "model is missing")
	case model == "llama":
		normalizers := []normalizer{replaceSpaces}
		if wanted, stated := values.Bool(ggufPrefix + "add_space_prefix"); wanted || !stated {
			normalizers = append(normalizers, prependSpace)
		}
		return family{normalizers: normalizers, sentencePiece: true, mergesByScore: true, addBOS: true}, nil
	case model == "gemma4":
		return family{normalizers: []normalizer{replaceSpaces}, sentencePiece: true, needsBOS: true}, nil
	case model != "gpt2":
		return family{}, fmt.Errorf(`unsupported tokenizer %.80q: only byte-level BPE ("gpt2") and SentencePiece ("llama", "gemma4") are supported`, model)
	}
	name, ok := values.String(ggufPrefix + "pre")
	if !ok {
		return family{}, errors.New(ggufPrefix + "pre is missing, so the file does not say how to split text; convert the model again")
	}
	return familyNamed(name)
}

func loadGGUF(values checkpoint.Metadata) (*Tokenizer, error) {
	family, err := ggufFamily(values)
	if err != nil {
		return nil, err
	}
	spellings, _ := values.Strings(ggufPrefix + "tokens")
	if len(spellings) == 0 {
		return nil, errors.New(ggufPrefix + "tokens is missing or empty")
	}
	kinds, err := ggufKinds(values, len(spellings))
	if err != nil {
		return nil, err
	}

	t := &Tokenizer{normalizers: family.normalizers, splitters: family.splitters}
	for id, spelling := range spellings {
		// Fine-tunes often give these the wrong type, which llama.cpp overrides too.
		if IsWellKnownEnd(spelling) {
			kinds[id], t.stops = Control, append(t.stops, int32(id))
		}
	}
	if t.vocabulary, err = newVocabulary(spellings, kinds, family.sentencePiece); err != nil {
		return nil, fmt.Errorf("%stokens: %w", ggufPrefix, err)
	}
	ids := make(map[string]int32, len(spellings))
	var added []addedToken
	for id, spelling := range spellings {
		if kinds[id] == Control || kinds[id] == Added {
			added = append(added, addedToken{ID: int32(id), Content: spelling, Special: kinds[id] == Control})
		}
		if _, taken := ids[spelling]; !taken || kinds[id] == Normal {
			ids[spelling] = int32(id)
		}
	}
	if t.merger, err = ggufMerger(values, ids, kinds, family); err != nil {
		return nil, err
	}
	if family.sentencePiece {
		if err := t.merger.startFromCharacters(ids); err != nil {
			return nil, err
		}
	}
	if family.ignoreMerges {
		t.merger.preferWholeWords(ids, &t.vocabulary)
	}
	if err := t.readGGUFSpecials(values, family); err != nil {
		return nil, err
	}
	t.setAddedTokens(added)
	return t, nil
}

func ggufMerger(values checkpoint.Metadata, ids map[string]int32, kinds []Kind, family family) (merger, error) {
	if family.mergesByScore {
		scores, _ := values[ggufPrefix+"scores"].([]float32)
		if len(scores) != len(kinds) {
			return merger{}, fmt.Errorf("%sscores has %d entries for %d tokens", ggufPrefix, len(scores), len(kinds))
		}
		return merger{merges: mergesByScore(ids, scores, kinds)}, nil
	}
	merges, ok := values.Strings(ggufPrefix + "merges")
	if !ok {
		return merger{}, errors.New(ggufPrefix + "merges is missing")
	}
	m, err := newMerger(ids, merges)
	if err != nil {
		return m, fmt.Errorf("%smerges: %w", ggufPrefix, err)
	}
	return m, nil
}

func ggufKinds(values checkpoint.Metadata, count int) ([]Kind, error) {
	types, _ := values.Ints(ggufPrefix + "token_type")
	if len(types) != count {
		return nil, fmt.Errorf("%stoken_type has %d entries for %d tokens", ggufPrefix, len(types), count)
	}
	const normal, unknown, control, userDefined, unused, fallbackByte = 1, 2, 3, 4, 5, 6
	kinds := make([]Kind, count)
	for id, number := range types {
		switch number {
		case normal, fallbackByte:
			kinds[id] = Normal
		case unknown, control:
			kinds[id] = Control
		case userDefined:
			kinds[id] = Added
		case unused:
			kinds[id] = Unused
		default:
			return nil, fmt.Errorf("%stoken_type: token %d has unsupported type %d", ggufPrefix, id, number)
		}
	}
	return kinds, nil
}

func (t *Tokenizer) readGGUFSpecials(values checkpoint.Metadata, family family) error {
	t.named = map[string]int32{}
	for _, special := range []struct{ key, name string }{
		{"bos_token_id", "bos_token"}, {"eos_token_id", "eos_token"},
		{"unknown_token_id", "unk_token"}, {"padding_token_id", "pad_token"},
		{key: "eot_token_id"}, {key: "eom_token_id"},
	} {
		switch id, ok := values.Int(ggufPrefix + special.key); {
		case !ok, id == noToken:
		case !t.has(id):
			return fmt.Errorf("%s%s is %d, outside the vocabulary of %d tokens", ggufPrefix, special.key, id, t.Size())
		case special.name == "":
			t.stops = append(t.stops, int32(id))
		default:
			t.named[special.name] = int32(id)
		}
	}
	// Ollama's converter lists all of generation_config.json's stop tokens here.
	stops, _ := values.Ints(ggufPrefix + "eos_token_ids")
	if err := t.addStops(stops); err != nil {
		return fmt.Errorf("%seos_token_ids: %w", ggufPrefix, err)
	}

	var err error
	if t.prefix, err = t.ggufAffix("bos_token", family.addsBOS(values)); err != nil {
		return err
	}
	addEOS, _ := values.Bool(ggufPrefix + "add_eos_token")
	t.suffix, err = t.ggufAffix("eos_token", addEOS)
	return err
}

func (f family) addsBOS(values checkpoint.Metadata) bool {
	wanted, stated := values.Bool(ggufPrefix + "add_bos_token")
	return wanted || !stated && f.addBOS || f.needsBOS
}

// ggufAffix returns the named token if it is to be added to every text.
func (t *Tokenizer) ggufAffix(name string, wanted bool) ([]int32, error) {
	if !wanted {
		return nil, nil
	}
	id, ok := t.named[name]
	if !ok {
		return nil, fmt.Errorf("the tokenizer adds a %[2]s to every text, but %[1]s%[2]s_id is missing", ggufPrefix, name)
	}
	return []int32{id}, nil
}
