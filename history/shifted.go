package history

import (
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// MostShifts is how many of a case's requests may be sent again with their prompts shifted.
const MostShifts = 12

// Shifted is the target's reply to an exchange's request with its prompt shifted, and a reference server's opinion of it.
// Both are missing if the request could not be shifted, or if a baseline has no reply to compare it with.
type Shifted struct {
	Exchange int      `json:"exchange"`
	Response Response `json:"response,omitzero"`
	Replay   *Replay  `json:"replay,omitempty"`
}

// Shift puts a token before a request's first message, which rounds all that follows anew and hardly changes its
// meaning. It returns nil if that message is not plain text. Baselines hold replies to such requests, so the token must stay.
func Shift(request []byte) []byte {
	const path = "messages.0.content"
	text := gjson.GetBytes(request, path)
	if text.Type != gjson.String {
		return nil
	}
	shifted, _ := sjson.SetBytes(request, path, "- "+text.Str) // The path is there.
	return shifted
}

func (c *Case) readShifted(s *Sample, response Response) *Sample {
	return c.Read(Exchange{Number: s.Number, Verbatim: s.Verbatim, Neutral: s.Neutral, Request: Shift(s.Sent()), Response: response})
}
