package history

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Part is one thing that a request asks of a server, and that a server may lack: a feature, or a field with its value.
type Part struct {
	Name string
	// Value is "" for a feature, and for a field whose values come from the prompt or the reply.
	Value string
	// digest tells apart values that are lists or objects.
	digest [sha256.Size]byte
}

// The parts that are no field of a request.
const (
	PartToolResults   = "tool-results"
	PartStreamedTools = "streamed-tools"
	PartSystem        = "system"
	PartContentParts  = "content-parts"
	PartSmallLimits   = "small-limits"
)

// smallestUsualLimit is the least that some hosted APIs allow as a reply's limit.
const smallestUsualLimit = 16

// Declarable lists what a target may be declared to lack, besides a request's fields.
func Declarable() []string {
	return []string{
		string(FeatureTools), PartToolResults, string(FeatureStreaming), PartStreamedTools, PartSystem, PartContentParts, PartSmallLimits,
		string(FeatureReasoning), string(FeatureLogprobs), string(FeatureUsage), string(FeatureResponses), string(FeatureMessages), string(FeatureCounting),
	}
}

// FeatureOf returns the feature that a part or a declaration belongs to.
func FeatureOf(name string) Feature {
	switch {
	case name == PartToolResults:
		return FeatureTools
	case name == "stream":
		return FeatureStreaming
	case slices.Contains(Features(), Feature(name)):
		return Feature(name)
	}
	return FeatureRequest
}

// PartsOf returns what a chat request asks for beyond an answer to a user's message.
func PartsOf(body []byte) (parts []Part) {
	add := func(present bool, part Part) {
		if present && !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	request := gjson.ParseBytes(body)
	add(len(request.Get("tools").Array()) > 0, Part{Name: string(FeatureTools)})
	for _, message := range request.Get("messages").Array() {
		role := message.Get("role").Str
		add(role == "tool" || message.Get("tool_calls").IsArray(), Part{Name: PartToolResults})
		add(role == "system" || role == "developer", Part{Name: PartSystem})
		add(message.Get("content").IsArray(), Part{Name: PartContentParts})
	}
	add(request.Get("stream").Bool(), Part{Name: string(FeatureStreaming)})
	add(request.Get("stream").Bool() && len(request.Get("tools").Array()) > 0, Part{Name: PartStreamedTools})
	request.ForEach(func(key, value gjson.Result) bool {
		switch name := key.Str; {
		case slices.Contains([]string{"model", "messages", "tools", "stream"}, name), value.Type == gjson.Null:
		case name == "n" && value.Int() == 1, name == "tool_choice" && value.Str == "auto":
		case slices.Contains([]string{"stop", "logit_bias", "seed", "cache_salt"}, name):
			add(true, Part{Name: name})
		case value.Type == gjson.JSON:
			add(true, Part{name, value.Get("type").Str, sha256.Sum256([]byte(value.Raw))})
		default:
			add((name == "max_tokens" || name == "max_completion_tokens") && value.Int() < smallestUsualLimit, Part{Name: PartSmallLimits})
			add(true, Part{Name: name, Value: value.String()})
		}
		return true
	})
	return parts
}

// String is how a declaration names the part.
func (p Part) String() string { return strings.TrimSuffix(p.Name+"="+p.Value, "=") }

// isNeutral reports whether a field has the value that turns it off, which a server may take though it lacks the feature.
func (p Part) isNeutral() bool {
	return slices.Contains([]string{"min_p=0", "top_k=0", "top_k=-1", "frequency_penalty=0", "presence_penalty=0", "repetition_penalty=1", "repeat_penalty=1", "logprobs=false"}, p.String())
}

// Lacks reports whether a feature or a field is declared unsupported, whatever its value.
func (d Declared) Lacks(name string) bool {
	return slices.Contains(d.Unsupported, name) || name == string(FeatureStreaming) && slices.Contains(d.Unsupported, "stream")
}

// Excludes returns the declaration that one of the parts falls under, or "".
func (d Declared) Excludes(parts []Part) string {
	for _, part := range parts {
		switch {
		case d.Lacks(part.Name):
			return part.Name
		case d.Lacks(part.String()):
			return part.String()
		}
	}
	return ""
}
