// Package tokenizer turns text into a model's token ids with byte-level or SentencePiece-style BPE, as Hugging
// Face's tokenizers library does. It reads tokenizer.json or GGUF metadata and refuses, by name, whatever
// it does not implement.
package tokenizer

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// Kind says how a token is matched in text and whether replies show it.
type Kind uint8

const (
	// Normal tokens are pieces of text that BPE produces.
	Normal Kind = iota
	// Control tokens are special: matched whole, and hidden in replies.
	Control
	// Added tokens are matched whole, and shown in replies.
	Added
	// Unused ids pad the vocabulary and stand for no text.
	Unused
)

// turnEnders are the control tokens with which chat formats close a turn. Many checkpoints list
// only their end-of-document token as EOS.
var turnEnders = []string{"<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<|end_of_turn|>", "<end_of_turn>", "<turn|>"}

// maxSeenWords bounds the words that one call of Encode remembers, so as not to merge them again.
const maxSeenWords = 1 << 14

// Tokenizer is immutable once loaded, and safe for concurrent use.
type Tokenizer struct {
	vocabulary
	merger merger

	// Encoding runs through these in order.
	rawTokens        matcher
	normalizers      []normalizer
	normalizedTokens matcher
	splitters        []splitter

	prefix, suffix []int32          // what AddSpecial puts round the text
	named          map[string]int32 // "bos_token", "eos_token", ...
	stops          []int32
}

// EncodeOptions adjust Encode. The zero value suits a rendered chat prompt.
type EncodeOptions struct {
	// AddSpecial adds the BOS or EOS token that the model's files ask for, if any.
	AddSpecial bool
	// PlainText encodes the spelling of a Control token as ordinary text. Added tokens still match.
	PlainText bool
	// Continues says that the text goes on from other tokens, as a reply does, so that no space is put before it.
	Continues bool
}

// encoding is the state of one call of Encode.
type encoding struct {
	EncodeOptions
	atStart  bool // of the text
	deadline time.Time
	err      error
}

func newEncoding(options EncodeOptions) *encoding {
	return &encoding{EncodeOptions: options, atStart: true, deadline: time.Now().Add(maxSplitTime)}
}

// A normalizer rewrites a stretch of text between added tokens.
type normalizer func(options EncodeOptions, text string) string

// Load reads the tokenizer that comes with a checkpoint.
func Load(source *checkpoint.Checkpoint) (*Tokenizer, error) {
	if source.Format() == checkpoint.GGUF {
		return loadGGUF(source.Metadata())
	}
	return loadFolder(source.ReadFile)
}

// Encode returns the token ids of text. A byte that is not valid UTF-8 is encoded as itself, and
// one that the vocabulary lacks is dropped. It fails only if the model's own pattern is too slow on the text.
func (t *Tokenizer) Encode(text string, options EncodeOptions) ([]int32, error) {
	e := newEncoding(options)
	ids := make([]int32, 0, len(text)/4+2)
	if options.AddSpecial {
		ids = append(ids, t.prefix...)
	}

	var scratch mergeScratch
	addToken := func(id int32) { ids, e.atStart = append(ids, id), false }
	seen := map[string][2]int{} // where in ids a word's tokens first stood
	addWord := func(word string) {
		if place, repeated := seen[word]; repeated {
			ids = append(ids, ids[place[0]:place[1]]...)
			return
		}
		start := len(ids)
		if ids = t.merger.encode(ids, word, &scratch); len(seen) < maxSeenWords {
			seen[word] = [2]int{start, len(ids)}
		}
	}
	addNormalized := func(stretch string) { e.split(stretch, t.splitters, addWord) }
	t.rawTokens.split(text, options.PlainText, addToken, func(stretch string) {
		t.normalizedTokens.split(t.normalize(options, stretch), options.PlainText, addToken, addNormalized)
	})

	if e.err != nil {
		return nil, e.err
	}
	if options.AddSpecial {
		ids = append(ids, t.suffix...)
	}
	return ids, nil
}

// StopTokens returns the ids that end a reply, in ascending order.
func (t *Tokenizer) StopTokens() []int32 { return slices.Clone(t.stops) }

// BOS returns the token that the model names as the beginning of a sequence, whether or not
// AddSpecial adds it.
func (t *Tokenizer) BOS() (int32, bool) {
	id, ok := t.named["bos_token"]
	return id, ok
}

// AddsBOS reports whether AddSpecial begins a text with the BOS token.
func (t *Tokenizer) AddsBOS() bool {
	id, ok := t.BOS()
	return ok && slices.Contains(t.prefix, id)
}

// EOS returns the token that the model names as the end of a sequence.
func (t *Tokenizer) EOS() (int32, bool) {
	id, ok := t.named["eos_token"]
	return id, ok
}

// NamedTokens returns the tokens that chat templates know by name, such as "bos_token".
func (t *Tokenizer) NamedTokens() map[string]int32 { return maps.Clone(t.named) }

func (t *Tokenizer) normalize(options EncodeOptions, text string) string {
	for _, step := range t.normalizers {
		text = step(options, text)
	}
	return text
}

// setAddedTokens prepares the matchers, and completes the stop tokens with those that the added
// and named tokens imply.
func (t *Tokenizer) setAddedTokens(tokens []addedToken) {
	for _, token := range tokens {
		if token.Normalized {
			t.normalizedTokens.add(t.normalize(EncodeOptions{}, token.Content), token)
		} else {
			t.rawTokens.add(token.Content, token)
		}
		if token.Special && slices.Contains(turnEnders, token.Content) {
			t.stops = append(t.stops, token.ID)
		}
	}
	if id, ok := t.EOS(); ok {
		t.stops = append(t.stops, id)
	}
	slices.Sort(t.stops)
	t.stops = slices.Compact(t.stops)
}

func (t *Tokenizer) addStops(ids []int64) error {
	for _, id := range ids {
		if !t.has(id) {
			return fmt.Errorf("stop token %d is outside the vocabulary of %d tokens", id, t.Size())
		}
		t.stops = append(t.stops, int32(id))
	}
	return nil
}
