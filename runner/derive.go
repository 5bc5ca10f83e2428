package runner

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/scenarios"
)

// derive completes a request from the first reply to the same one. It returns nil if that reply gives too little to go by.
func (c *caseRun) derive(ctx context.Context, request []byte, how scenarios.Derivation) ([]byte, error) {
	samples, essentials := c.history().Samples, history.Essentials(request)
	i := slices.IndexFunc(samples, func(s *history.Sample) bool { return bytes.Equal(history.Essentials(s.Request), essentials) })
	if i < 0 {
		return nil, nil
	}
	if how == scenarios.BanFirstToken {
		id, known, err := c.firstToken(ctx, samples[i].Reply)
		if !known {
			return nil, err
		}
		return sjson.SetBytes(request, "logit_bias", map[string]int{strconv.Itoa(int(id)): -100})
	}
	if stops := stopsFor(samples[i].Reply.Content, how); stops != nil {
		return sjson.SetBytes(request, "stop", stops)
	}
	return nil, nil
}

func (c *caseRun) firstToken(ctx context.Context, reply wire.Reply) (id int32, known bool, err error) {
	switch {
	case len(reply.TokenIDs) > 0:
		return reply.TokenIDs[0], true, nil
	// Some servers' entries are not the tokens that they chose.
	case len(reply.Logprobs) > 0 && reply.Logprobs[0].HasID && opensWith(reply.Content, string(reply.Logprobs[0].Bytes)):
		return reply.Logprobs[0].ID, true, nil
	case reply.Reasoning != "" || reply.Content == "":
		return 0, false, nil
	}
	ids, err := c.target.reference.Tokenize(ctx, reply.Content)
	if len(ids) == 0 {
		return 0, false, err
	}
	return ids[0], true, nil
}

// opensWith allows for a server that trims the space before a reply's first word.
func opensWith(content, token string) bool {
	trimmed := strings.TrimLeft(token, " ")
	return strings.HasPrefix(content, token) || trimmed != "" && strings.HasPrefix(content, trimmed)
}

var word = regexp.MustCompile(`[A-Za-z0-9]{3,}`)

// stopsFor cuts stop strings out of a reply. Common words are single tokens, so a part of one lies inside a token.
func stopsFor(text string, how scenarios.Derivation) []string {
	const never = "#@"
	words := word.FindAllStringIndex(text, -1)
	if len(words) < 3 {
		return nil
	}
	middle, last := len(words)/2, words[len(words)-1]
	at, across := words[middle], text[words[middle-1][0]+1:words[middle+1][0]+2]
	switch how {
	case scenarios.StopAtWord:
		return []string{text[at[0]:at[1]]}
	case scenarios.StopInsideWord:
		return []string{text[at[0]+1 : at[0]+3]}
	case scenarios.StopAcrossWords:
		return []string{across}
	case scenarios.StopAtLastWord:
		return []string{text[last[0]:last[1]]}
	default:
		return []string{across + never, text[last[0]:] + never}
	}
}
