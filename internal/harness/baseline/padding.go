package baseline

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"regexp"

	"github.com/inferdiff/inferdiff/history"
)

// passages are the stretches of padding that prompts share. In a question's JSON, {{KEY}} stands for each.
type passages map[string]string

var (
	// Padding is many plain sentences in a row. They hold no quote or escape, so they lie within one JSON string.
	sentence  = regexp.MustCompile(`[A-Z][a-z ][A-Za-z ,]+\. `)
	padding   = regexp.MustCompile(`(?:` + sentence.String() + `){4,}`)
	plainText = regexp.MustCompile(`^[A-Za-z ,.]+$`)
	mention   = regexp.MustCompile(`\{\{[0-9a-f]{12}\}\}`)
)

// pack moves a body's padding into p. A passage's last sentence alone decides that it ends there, so prompts share
// most passages even if they differ in length or have something buried in them.
func (p passages) pack(body []byte) []byte {
	const sentencesPerPassage = 12
	return padding.ReplaceAllFunc(body, func(text []byte) (packed []byte) {
		start := 0
		for _, at := range sentence.FindAllIndex(text, -1) {
			if at[1] == len(text) || crc32.ChecksumIEEE(text[at[0]:at[1]])%sentencesPerPassage == 0 {
				key := history.ShortDigest(text[start:at[1]])
				p[key], packed, start = string(text[start:at[1]]), fmt.Appendf(packed, "{{%s}}", key), at[1]
			}
		}
		return packed
	})
}

// unpack writes a body's padding out, if the result fits in room bytes.
func (p passages) unpack(body []byte, room int) ([]byte, error) {
	named := func(mention []byte) string { return p[string(bytes.Trim(mention, "{}"))] }
	room -= len(body)
	for _, found := range mention.FindAll(body, -1) {
		if room -= len(named(found)); named(found) == "" {
			return nil, fmt.Errorf("no earlier line has the padding %s", found)
		}
	}
	if room < 0 {
		return nil, errTooManyQuestions
	}
	return mention.ReplaceAllFunc(body, func(found []byte) []byte { return []byte(named(found)) }), nil
}
