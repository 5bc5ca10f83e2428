package server_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// The vocabulary is the 256 bytes, then words, then padding rows that have no token.
var words = []string{
	"<s>", "<user>", "<bot>", "<end>", "<think>",
	"Hello", " wor", "ld", "twin", "twin", "\xf0\x9f", "\x80!",
}

const (
	bos, user, bot, end, think = 256, 257, 258, 259, 260
	hello, twin                = 261, 264
	padding                    = 268
	vocabSize                  = 270
	contextLength              = 40
)

type toyTokenizer struct{}

func (toyTokenizer) Size() int           { return 256 + len(words) }
func (toyTokenizer) StopTokens() []int32 { return []int32{end} }

func (t toyTokenizer) Bytes(id int32) []byte {
	switch {
	case id < 256:
		return []byte{byte(id)}
	case int(id) < t.Size():
		return []byte(words[id-256])
	}
	return nil
}

func (t toyTokenizer) Kind(id int32) tokenizer.Kind {
	switch {
	case id >= bos && id <= end:
		return tokenizer.Control
	case id == think:
		return tokenizer.Added
	case int(id) >= t.Size():
		return tokenizer.Unused
	}
	return tokenizer.Normal
}

func (t toyTokenizer) Encode(text string, options tokenizer.EncodeOptions) (ids []int32, _ error) {
	if options.AddSpecial {
		ids = append(ids, bos)
	}
	for text != "" {
		id := int32(256 + slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(text, word) }))
		if id < 256 || (options.PlainText && t.Kind(id) == tokenizer.Control) {
			id = int32(text[0])
		}
		ids, text = append(ids, id), text[len(t.Bytes(id)):]
	}
	return ids, nil
}

func encode(text string) []int32 {
	ids, _ := toyTokenizer{}.Encode(text, tokenizer.EncodeOptions{})
	return ids
}

// toyTemplate renders the names of the tools and the first message.
type toyTemplate struct {
	abilities chat.Abilities
	opening   string // of the reply
}

func (t toyTemplate) Abilities() chat.Abilities { return t.abilities }

func (toyTemplate) Dated() bool { return false }

func (toyTemplate) Format() chat.Format {
	return chat.Format{Markers: []string{"<user>", "<bot>", "<think>"}, Roles: []string{"user"}}
}

func (t toyTemplate) Render(_ context.Context, body []byte) (string, error) {
	content := gjson.GetBytes(body, "messages.0.content")
	if !content.Exists() {
		return "", errors.New("messages is empty")
	}
	return gjson.GetBytes(body, "tools.0.function.name").Str + "<user>" + content.Str + "<bot>" + t.opening, nil
}

// script is a model that, after the first <bot>, favours the tokens of a set reply. Its other
// logits are noise that depends on every earlier token and on the mode.
type script struct {
	reply         []int32
	contextLength int
	// tamper, if set, sees each position's logits, and how many tokens of the reply came before.
	tamper func(ctx context.Context, said int, logits []float32)
}

func (s *script) logits(ctx context.Context, tokens []int32, mode model.Mode) []float32 {
	var history uint64
	for _, token := range tokens {
		history = history*31 + uint64(token) + 1
	}
	noise := rand.New(rand.NewPCG(history, uint64(mode.Rounding)+9*uint64(len(mode.Cache))))
	logits := make([]float32, vocabSize)
	for id := range logits {
		logits[id] = noise.Float32()
	}
	said := -1
	if start := slices.Index(tokens, bot); start >= 0 {
		said = len(tokens) - start - 1
	}
	if said >= 0 && said < len(s.reply) {
		logits[s.reply[said]] += 6
	}
	if s.tamper != nil {
		s.tamper(ctx, said, logits)
	}
	return logits
}

func (s *script) NewSequence(mode model.Mode) scheduler.Sequence {
	return &scriptedSequence{script: s, mode: mode}
}

func (*script) BatchRows() int { return model.BatchRows }

func (*script) HasRoom(int, int) bool { return true }

func (*script) SnapshotInterval() int { return 0 }

type scriptedSequence struct {
	script *script
	mode   model.Mode
	tokens []int32
}

func (s *scriptedSequence) Truncate(length int) int {
	s.tokens = s.tokens[:length]
	return length
}

func (s *scriptedSequence) Fork(length int) scheduler.Sequence {
	return &scriptedSequence{s.script, s.mode, slices.Clone(s.tokens[:length])}
}

func (*scriptedSequence) Reach(length int) int { return length }

func (*scriptedSequence) KeepSnapshots([]int) {}

func (*scriptedSequence) KeepPath(int, []int) { panic("the script knows no trees") }

func (s *script) Forward(ctx context.Context, feeds []scheduler.Feed) error {
	for _, feed := range feeds {
		sequence := feed.Sequence.(*scriptedSequence)
		if len(sequence.tokens)+len(feed.Tokens) > s.contextLength {
			return errors.New("the server overran the context")
		}
		for index, token := range feed.Tokens {
			sequence.tokens = append(sequence.tokens, token)
			if index >= feed.LogitsFrom {
				feed.Visit(index, s.logits(ctx, sequence.tokens, sequence.mode))
			}
		}
	}
	return nil
}
