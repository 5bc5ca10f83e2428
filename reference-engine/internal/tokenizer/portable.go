package tokenizer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Portable is a tokenizer in the terms that tokenizer.json and GGUF share, so that the two split text alike. Of GGUF it
// uses only what Ollama and older builds of llama.cpp load too.
type Portable struct {
	Spellings []string // as files have them
	Kinds     []Kind   // never Unused
	Merges    []string // "left right", from first to last
	// PreTokenizer is GGUF's name for the way in which byte-level BPE splits text, and "" for SentencePiece.
	PreTokenizer string
	SpacePrefix  bool // SentencePiece puts a space before each stretch of text
	AddBOS       bool
	Named        map[string]string // "bos_token" and the like, to their text
	Stops        []int32
	// Changes say where this departs from the tokenizer that was read.
	Changes []string
}

// Filler spells an id that stands for no text, since spellings must differ.
func Filler(id int) string { return fmt.Sprintf("[PAD%d]", id) }

// IsWellKnownEnd reports whether a GGUF file's reply ends at a token for its text alone.
func IsWellKnownEnd(text string) bool {
	return slices.Contains(turnEnders, text) || slices.Contains(documentEnders, text)
}

// SentencePiece tells that kind of BPE from the byte-level one.
func (p *Portable) SentencePiece() bool { return p.PreTokenizer == "" }

var bytePattern = regexp.MustCompile(`^<0x[0-9A-F]{2}>$`)

// IsByte reports whether a token is one of SentencePiece's for a single byte.
func (p *Portable) IsByte(id int) bool {
	return p.SentencePiece() && bytePattern.MatchString(p.Spellings[id])
}

// Whole returns the id of a Control or Added token.
func (p *Portable) Whole(text string) (int32, bool) {
	id := slices.Index(p.Spellings, text)
	return int32(id), id >= 0 && p.Kinds[id] != Normal
}

// NamedID returns the id of "eos_token" or the like.
func (p *Portable) NamedID(name string) (int32, bool) { return p.Whole(p.Named[name]) }

// Set makes text a token of a kind that is matched whole, under the id that it has or else the next.
func (p *Portable) Set(text string, kind Kind) int32 {
	id := slices.Index(p.Spellings, text)
	if id < 0 {
		id, p.Spellings, p.Kinds = len(p.Spellings), append(p.Spellings, text), append(p.Kinds, kind)
	}
	p.Kinds[id] = kind
	return int32(id)
}

// Scores returns what GGUF has in place of SentencePiece's merges, for so many rows. No two are equal, and the token
// that an earlier merge makes has the higher one.
func (p *Portable) Scores(rows int) []float32 {
	scores := make([]float32, rows)
	for id := range scores {
		scores[id] = -float32(len(p.Merges) + id)
	}
	ids := p.ids()
	for rank, line := range slices.Backward(p.Merges) {
		if id, ok := ids[strings.Replace(line, " ", "", 1)]; ok {
			scores[id] = -float32(rank)
		}
	}
	return scores
}

// mergeByScore lists the merges that scores imply: of any two tokens that spell a third. Of equal scores, which runs of
// spaces have, the longer token goes first, as it does when the leftmost pair wins.
func (p *Portable) mergeByScore(scores []float32) {
	ids := p.ids()
	var order []int
	for id, spelling := range p.Spellings {
		if p.Kinds[id] == Normal && !strings.Contains(spelling, " ") {
			order = append(order, id)
		}
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), len(p.Spellings[b])-len(p.Spellings[a]), a-b)
	})
	p.Merges = nil
	for _, id := range order {
		spelling := p.Spellings[id]
		for cut := len(spelling) - 1; cut > 0; cut-- {
			if !utf8.RuneStart(spelling[cut]) {
				continue
			}
			if _, hasLeft := ids[spelling[:cut]]; hasLeft {
				if _, hasRight := ids[spelling[cut:]]; hasRight {
					p.Merges = append(p.Merges, spelling[:cut]+" "+spelling[cut:])
				}
			}
		}
	}
}

func (p *Portable) ids() map[string]int32 {
	ids := make(map[string]int32, len(p.Spellings))
	for id, spelling := range p.Spellings {
		ids[spelling] = int32(id)
	}
	return ids
}
