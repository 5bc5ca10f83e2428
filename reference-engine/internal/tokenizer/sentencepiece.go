package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// SentencePiece-style BPE merges characters where byte-level BPE merges bytes. It writes a space as metaspace, and a
// character that the vocabulary lacks as tokens such as <0xE4>, one for each byte.
const metaspace = "▁"

func byteSpelling(b int) string { return fmt.Sprintf("<0x%02X>", b) }

// pieceDecoder returns a function that appends the bytes that a Normal token stands for.
func pieceDecoder() func(out []byte, spelling string) []byte {
	bytes := make(map[string]byte, 256)
	for b := range 256 {
		bytes[byteSpelling(b)] = byte(b)
	}
	return func(out []byte, spelling string) []byte {
		if b, ok := bytes[spelling]; ok {
			return append(out, b)
		}
		return append(out, strings.ReplaceAll(spelling, metaspace, " ")...)
	}
}

// startFromCharacters turns on byte_fallback.
func (m *merger) startFromCharacters(ids map[string]int32) error {
	m.characters = map[string]int32{}
	for spelling, id := range ids {
		if len([]rune(spelling)) == 1 {
			m.characters[spelling] = id
		}
	}
	for b := range m.byteTokens {
		var ok bool
		if m.byteTokens[b], ok = ids[byteSpelling(b)]; !ok {
			return fmt.Errorf("unsupported SentencePiece vocabulary without the byte token %s", byteSpelling(b))
		}
	}
	return nil
}

// mergesByScore is for GGUF, which lists no merges: any two tokens that spell a third may merge, the highest score first.
func mergesByScore(ids map[string]int32, scores []float32, kinds []Kind) map[pair]merge {
	descending := func(a, b float32) int { return cmp.Compare(b, a) }
	ranked := slices.SortedFunc(slices.Values(scores), descending)
	merges := make(map[pair]merge, 2*len(ids))
	for spelling, id := range ids {
		rank, _ := slices.BinarySearchFunc(ranked, scores[id], descending)
		for cut := range spelling {
			left, hasLeft := ids[spelling[:cut]]
			if right, hasRight := ids[spelling[cut:]]; hasLeft && hasRight && kinds[id] == Normal {
				merges[pair{left, right}] = merge{rank: int32(rank), result: id}
			}
		}
	}
	return merges
}

// markSpaces is the pre-tokenizer Metaspace. Its scheme says which stretches between added tokens begin with a space.
func markSpaces(scheme string) splitter {
	return func(e *encoding, text string, onPiece func(string)) {
		text = strings.ReplaceAll(text, " ", metaspace)
		if wanted := scheme == "always" || scheme == "first" && e.atStart; wanted && !e.Continues && !strings.HasPrefix(text, metaspace) {
			text = metaspace + text
		}
		onPiece(text)
	}
}

func replaceSpaces(_ EncodeOptions, text string) string {
	return strings.ReplaceAll(text, " ", metaspace)
}

func prependSpace(options EncodeOptions, text string) string {
	if text == "" || options.Continues {
		return text
	}
	return metaspace + text
}
