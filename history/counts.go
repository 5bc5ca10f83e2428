package history

import (
	"math"
	"unicode/utf8"
)

// promptCounts watches whether a server's prompt_tokens are only the prompt's length over a constant. No tokenizer keeps
// to such a line for long, so one prompt that is off it settles the matter for good.
type promptCounts struct {
	// byRoles keeps conversations apart whose templates add different text.
	byRoles map[string]*countedShape
	// refuted is by the lines of lengthLines.
	refuted [lengthLines]bool
	// lengths counts the prompts that had another length than all before them with the same roles.
	lengths int
}

// lengthLines are bytes and characters, each over three and over four.
const lengthLines = 4

type countedShape struct {
	lengths map[int]bool
	// least and most bound what is left of the length once the count is taken from it.
	least, most [lengthLines]int
}

func (c *promptCounts) add(s *Sample) {
	count := s.Reply.Usage.PromptTokens
	if count == 0 || s.Asked.RendersFreely() || c.refuted == [lengthLines]bool{true, true, true, true} {
		return
	}
	roles := ""
	for _, message := range s.Asked.Messages {
		if roles += message.Role + " "; message.Role == "tool" {
			return
		}
	}
	if c.byRoles == nil {
		c.byRoles = map[string]*countedShape{}
	}
	text, shape := s.Asked.Text(), c.byRoles[roles]
	if shape == nil {
		shape = &countedShape{lengths: map[int]bool{len(text): true}}
		for i := range lengthLines {
			shape.least[i], shape.most[i] = math.MaxInt, math.MinInt
		}
		c.byRoles[roles] = shape
	}
	if !shape.lengths[len(text)] && c.lengths < mostServed {
		shape.lengths[len(text)] = true
		c.lengths++
	}
	for i := range lengthLines {
		length, divisor := [2]int{len(text), utf8.RuneCountInString(text)}[i%2], 3+i/2
		rest := length - divisor*count
		shape.least[i], shape.most[i] = min(shape.least[i], rest), max(shape.most[i], rest)
		c.refuted[i] = c.refuted[i] || shape.most[i]-shape.least[i] >= divisor
	}
}

// EstimatesCounts reports whether the server's prompt_tokens follow the length of the text, and so not its tokens.
func (v *Served) EstimatesCounts() bool {
	const fewestLengths = 4
	return v != nil && v.counts.lengths >= fewestLengths && v.counts.refuted != [lengthLines]bool{true, true, true, true}
}
