package wire

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// ParseCompletion is Parse for /v1/completions, whose choices have a text in place of a message. Others are in order of index.
func ParseCompletion(status int, contentType string, body []byte) Reply {
	var others []int32 // in order of appearance, as Parse finds them
	asChat := func(object, holder string) string {
		parsed, valid := parseJSON(object)
		if !valid || !parsed.Get("choices").IsArray() {
			return object
		}
		var choices []string
		for position, choice := range parsed.Get("choices").Array() {
			index, given := integerOf(choice.Get("index"))
			if !given {
				index = int32(position)
			}
			if index != 0 && choice.IsObject() && len(others) < MaxChoices-1 && !slices.Contains(others, index) {
				others = append(others, index)
			}
			if text := choice.Get("text"); text.Type == gjson.String {
				choice.Raw, _ = sjson.SetRaw(choice.Raw, holder+".content", text.Raw) // The paths are valid.
			}
			choices = append(choices, choice.Raw)
		}
		object, _ = sjson.SetRaw(parsed.Raw, "choices", "["+strings.Join(choices, ",")+"]")
		return object
	}
	var chat strings.Builder
	for line := range lines(asChat(string(body), "message")) {
		if chunk, isData := strings.CutPrefix(strings.TrimLeft(line, " \t"), "data:"); isData {
			line = "data:" + asChat(chunk, "delta")
		}
		chat.WriteString(line + "\n")
	}
	reply := Parse(status, contentType, []byte(chat.String()))
	sorted := make([]Reply, len(reply.Others))
	for i, other := range reply.Others {
		if len(others) != len(sorted) || others[i] < 1 || int(others[i]) > len(sorted) {
			reply.Breaches = append(reply.Breaches, "the indexes of the choices do not count from 0")
			return reply
		}
		sorted[others[i]-1] = other
	}
	reply.Others = sorted
	return reply
}
