package engineapi

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// emitted is one token of a target's reply, as well as we can tell.
type emitted struct {
	id      int32
	guessed bool
	// entry holds the target's logprobs at this token, if it gave any.
	entry *wire.TokenLogprob
}

// recovery works out which tokens a target emitted. Servers give ids with gaps, entries that
// mangle split characters, or text alone; whatever they give must spell the reply to be believed.
type recovery struct {
	vocabulary *vocabulary
	reasoning  history.Tags
	tokenize   func(text string) ([]int32, error)
	reply      wire.Reply
	// text is the reply as the model wrote it, reasoning markup included, or "" if that is unknown.
	text string
}

// recovered is a reply as tokens.
type recovered struct {
	tokens []emitted
	source history.Source
	// trustIDs is set when the server's ids are those of the reference's vocabulary.
	trustIDs bool
}

func (r recovery) recover() (recovered, error) {
	if tokens := r.fromIDs(); r.spellsReply(tokens) {
		return recovered{tokens, history.FromIDs, true}, nil
	}
	for _, trustIDs := range []bool{true, false} {
		tokens, err := r.fromEntries(trustIDs)
		if err != nil {
			return recovered{}, err
		}
		if r.spellsReply(tokens) {
			tokens, err = r.restoreThinkTags(tokens)
			return recovered{tokens, history.FromLogprobs, trustIDs}, err
		}
	}
	tokens, err := r.guess([]byte(r.text))
	return recovered{tokens: tokens, source: history.FromText}, err
}

func (r recovery) fromIDs() []emitted {
	var tokens []emitted
	for i, id := range r.reply.TokenIDs {
		if !r.vocabulary.has(id) {
			return nil
		}
		tokens = append(tokens, emitted{id: id})
		if len(r.reply.Logprobs) == len(r.reply.TokenIDs) {
			tokens[i].entry = &r.reply.Logprobs[i]
		}
	}
	return tokens
}

func (r recovery) fromEntries(trustIDs bool) ([]emitted, error) {
	var tokens []emitted
	for _, entry := range r.mendSplitCharacters(trustIDs) {
		unknown := entry.Bytes
		id, known := r.vocabulary.identify(entry.Candidate, trustIDs)
		if known {
			// llama.cpp folds the tokens of a split character into one entry, under the last one's id.
			var folded bool
			if unknown, folded = bytes.CutSuffix(entry.Bytes, r.vocabulary.tokens[id]); !folded || utf8.Valid(unknown) {
				unknown = nil
			}
		}
		guesses, err := r.guess(unknown)
		if err != nil {
			return nil, err
		}
		if tokens = append(tokens, guesses...); known {
			tokens = append(tokens, emitted{id: id, guessed: entry.mended, entry: entry.source})
		}
	}
	return tokens, nil
}

// piece is a logprob entry, or the text that a run of unreadable entries stood for.
type piece struct {
	wire.Candidate
	source *wire.TokenLogprob
	mended bool
}

// mendSplitCharacters takes from the reply's text what entries such as Ollama's spell as U+FFFD.
func (r recovery) mendSplitCharacters(trustIDs bool) []piece {
	var pieces []piece
	for i, entry := range r.reply.Logprobs {
		broken := bytes.Contains(entry.Bytes, replacementCharacter) && (!trustIDs || !entry.HasID)
		switch last := len(pieces) - 1; {
		case !broken:
			pieces = append(pieces, piece{Candidate: entry.Candidate, source: &r.reply.Logprobs[i]})
		case last >= 0 && pieces[last].mended:
			pieces[last].Bytes = append(pieces[last].Bytes, entry.Bytes...)
		default:
			pieces = append(pieces, piece{Candidate: wire.Candidate{Bytes: slices.Clone(entry.Bytes)}, mended: true})
		}
	}
	if !slices.ContainsFunc(pieces, func(p piece) bool { return p.mended }) {
		return pieces
	}
	// The cap may have cut the last character, and the text then has nothing to mend it with.
	for _, candidate := range [][]piece{pieces, pieces[:len(pieces)-1]} {
		if mended := fillFrom(r.text, candidate); mended != nil {
			return mended
		}
	}
	return nil
}

var replacementRun = regexp.MustCompile("\uFFFD+")

// fillFrom matches the pieces against the whole text, with any characters outside ASCII for each run of U+FFFD.
func fillFrom(text string, pieces []piece) []piece {
	pattern := `^\s*`
	for i, p := range pieces {
		literal := regexp.QuoteMeta(string(p.Bytes))
		switch {
		case p.mended && i == len(pieces)-1:
			pattern += "(" + replacementRun.ReplaceAllLiteralString(literal, `[^[:ascii:]]*`) + ")"
		case p.mended:
			pattern += "(" + replacementRun.ReplaceAllLiteralString(literal, `[^[:ascii:]]+?`) + ")"
		default:
			pattern += literal
		}
	}
	matcher, err := regexp.Compile(pattern + `\s*$`)
	if err != nil {
		return nil // Entries with invalid UTF-8 beside U+FFFD are past mending.
	}
	groups := matcher.FindStringSubmatch(text)
	if groups == nil {
		return nil
	}
	pieces = slices.Clone(pieces)
	for i := range pieces {
		if pieces[i].mended {
			groups = groups[1:]
			pieces[i].Bytes = []byte(groups[0])
		}
	}
	return pieces
}

// guess tokenizes text again. The model may have spelled it otherwise, which the oracles allow for.
func (r recovery) guess(text []byte) ([]emitted, error) {
	var ids []int32
	var err error
	if utf8.Valid(text) && len(text) > 0 {
		ids, err = r.tokenize(string(text))
	} else {
		ids = r.vocabulary.cover(text) // What no token spells is lost, and spellsReply notices.
	}
	tokens := make([]emitted, len(ids))
	for i, id := range ids {
		tokens[i] = emitted{id: id, guessed: true}
	}
	return tokens, err
}

// spellsReply reports whether the tokens hold the reply's reasoning and content. They may hold more: markup, white space, a stop string.
func (r recovery) spellsReply(tokens []emitted) bool {
	all, shown := r.vocabulary.spell(tokens)
	holdsReply := func(spelled string) bool {
		return strings.Contains(essence(spelled), essence(r.reply.Reasoning)) && strings.Contains(essence(spelled), essence(r.reply.Content))
	}
	return len(tokens) > 0 && (holdsReply(shown) || holdsReply(all))
}

// essence drops what servers trim or replace.
func essence(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == utf8.RuneError {
			return -1
		}
		return r
	}, text)
}
