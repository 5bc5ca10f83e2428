package endpoint

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
)

// neutral is a sampler field at the value that turns it off. A request that leaves the field out gets the server's default,
// which may come from the model's files.
type neutral struct {
	key, value string
	// synonym is another name for the same setting, or "".
	synonym string
	// whenSampled marks a field that cannot move a greedy reply.
	whenSampled bool
}

// Of two values for one key, the first that the server takes is used.
var neutrals = []neutral{
	{key: "presence_penalty", value: "0"},
	{key: "frequency_penalty", value: "0"},
	{key: "repetition_penalty", value: "1", synonym: "repeat_penalty"},
	{key: "repeat_penalty", value: "1", synonym: "repetition_penalty"},
	{key: "temperature", value: "1", whenSampled: true},
	{key: "top_p", value: "1", whenSampled: true},
	{key: "min_p", value: "0", whenSampled: true},
	{key: "top_k", value: "0", whenSampled: true},
	{key: "top_k", value: "-1", whenSampled: true},
}

func (n neutral) String() string { return n.key + "=" + n.value }

// Neutralize turns off whatever of the sampler a request does not set, and returns the keys that it added.
func (e *Endpoint) Neutralize(request []byte) (_ []byte, added []string) {
	given, greedy := gjson.ParseBytes(request).Map(), history.ReadRequest(request).Greedy()
	for _, n := range neutrals {
		if slices.Contains(e.Neutral, n.String()) && !given[n.key].Exists() && !given[n.synonym].Exists() && (!greedy || !n.whenSampled) {
			request, _ = sjson.SetRawBytes(request, n.key, []byte(n.value)) // The keys and the values are ours.
			added = append(added, n.key)
		}
	}
	return request, added
}

// learnNeutral finds the neutral values that the server takes. Most take them all, or all with the other top_k.
func (e *Endpoint) learnNeutral(ctx context.Context) error {
	allowed := slices.DeleteFunc(slices.Clone(neutrals), func(n neutral) bool {
		// TGI adds 2 to a presence_penalty and applies it as a repetition penalty, so there 0 is far from neutral.
		return e.Declared.Excludes([]history.Part{{Name: n.key, Value: n.value}}) != "" || n.key == "temperature" && e.Form.NoTemperature ||
			n.key == "presence_penalty" && e.Server == "tgi"
	})
	without := func(unwanted string) []neutral {
		return slices.DeleteFunc(slices.Clone(allowed), func(n neutral) bool { return n.String() == unwanted })
	}
	var taken []neutral
	var err error
	offer := func(set ...neutral) (accepted bool) {
		if err == nil {
			accepted, err = e.takes(ctx, set)
		}
		if accepted {
			taken = set
		}
		return accepted
	}
	if len(allowed) > 0 && !offer(without("top_k=-1")...) && !offer(without("top_k=0")...) {
		for _, n := range allowed {
			if !slices.ContainsFunc(taken, func(other neutral) bool { return other.key == n.key }) {
				offer(append(slices.Clone(taken), n)...)
			}
		}
	}
	e.Neutral = []string{}
	for _, n := range taken {
		e.Neutral = append(e.Neutral, n.String())
	}
	return err
}

// takes fails only if the server is no longer there.
func (e *Endpoint) takes(ctx context.Context, set []neutral) (bool, error) {
	request := Question("Hi", Glance, "")
	for _, n := range set {
		request, _ = sjson.SetRawBytes(request, n.key, []byte(n.value)) // The keys and the values are ours.
	}
	// SGLang checks top_k only when it samples. So low a temperature keeps the reply the same.
	if slices.ContainsFunc(set, func(n neutral) bool { return n.whenSampled }) {
		request, _ = sjson.SetBytes(request, "temperature", 0.1)
	}
	response := e.Ask(ctx, request)
	// Some servers hang up on a value that they dislike. Others have crashed.
	if response.Failure != nil && e.Ask(ctx, Question("Hi", Glance, "")).Failure != nil {
		return false, fmt.Errorf("%s answered a plain request, but not %s: %s", e.Client.URL(), request, response.Failure.Message)
	}
	return response.Failure == nil && response.Read().Error == nil, ctx.Err()
}
