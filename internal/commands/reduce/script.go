package reduce

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// script is requests to send in order. It is never changed in place.
type script []exchange

type exchange struct {
	history.Exchange
	// unheld is set if the scenario is not to hold the reply to its right answer and calls.
	unheld bool
	// shows is set if its stored reply is one that counts towards a pass.
	shows bool
	// say is the JSON of what a puppet answers, or "".
	say string
	// api is what the step names, or "".
	api string
	// live is set if it goes on from the reply that its script gets, and not from the stored one.
	live bool
}

// sentIn returns a case's requests with their responses.
func sentIn(c *history.Case) (all script) {
	for _, s := range c.Samples {
		all = append(all, exchange{Exchange: s.Exchange})
	}
	return all
}

// scriptOf takes out of a case's requests what the runner put in for this server, as it will again.
func scriptOf(c *history.Case, check history.Check) script {
	var opening, rest script
	round, opens, needs := 0, true, needsOf[check.Name]
	for _, s := range c.Samples {
		e := exchange{Exchange: s.Exchange, shows: needs.shows != nil && needs.shows(s), live: needsLiveReply(s, check)}
		if e.Resizes > 0 {
			continue
		}
		if api := s.Response.API; api != wire.Chat || c.Target.API != wire.Chat {
			e.api = api.String()
		}
		if e.Script != nil {
			// The runner marks a request as invalid again if its script is still doubtful.
			e.Request, e.say, e.Invalid = e.Script.Request, string(e.Script.Say), e.Invalid && e.Script.Doubtful == ""
		}
		e.Response, e.Count, e.unheld = history.Response{}, nil, check.Steps != nil && !slices.Contains(check.Steps, e.Step)
		for _, key := range []string{"return_token_ids", "return_meta_info", "return_prompt_token_ids", "cache_prompt", "cache_salt"} {
			if e.Route == nil {
				e.Request = without(e.Request, key)
			}
		}
		if gjson.GetBytes(e.Request, "model").Str == c.Target.Model {
			e.Request = without(e.Request, "model")
		}
		// The sentinels that open each round are the control for right answers, and a script is one round.
		if opens, round = (opens || e.Round != round) && e.Sentinel, e.Round; opens && needs.answers {
			opening = append(opening, e)
		} else {
			rest = append(rest, e)
		}
	}
	return needs.withControls(append(opening, rest...))
}

func without(request []byte, key string) []byte {
	changed, err := sjson.DeleteBytes(slices.Clone(request), gjson.Escape(key))
	if err != nil {
		return request
	}
	return changed
}

func withList(request []byte, key string, items []string) []byte {
	if len(items) == 0 {
		return withoutSetting(request, key)
	}
	changed, _ := sjson.SetRawBytes(slices.Clone(request), key, []byte("["+strings.Join(items, ",")+"]")) // The keys are ours.
	return changed
}

func listOf(request []byte, key string) (items []string) {
	for _, item := range gjson.GetBytes(request, key).Array() {
		items = append(items, item.Raw)
	}
	return items
}

func conversationOf(request []byte) string {
	return gjson.GetBytes(request, "messages").Raw + gjson.GetBytes(request, "tools").Raw
}

// alike returns the requests that have the conversation of one.
func (s script) alike(index int) script {
	conversation := conversationOf(s[index].Request)
	return slices.DeleteFunc(slices.Clone(s), func(e exchange) bool { return conversationOf(e.Request) != conversation })
}

// edited changes a request and all others with its conversation, since a check may compare their replies.
func (s script) edited(index int, edit func(request []byte) []byte) script {
	changed, conversation := slices.Clone(s), conversationOf(s[index].Request)
	for i := range changed {
		if conversationOf(changed[i].Request) == conversation {
			changed[i].Request = edit(changed[i].Request)
		}
	}
	return changed
}

// Size is how much a script sends.
type Size struct{ Requests, Messages, Tools, Bytes int }

func (s script) size() Size {
	size := Size{Requests: len(s)}
	for _, exchange := range s {
		size.Messages += len(listOf(exchange.Request, "messages"))
		size.Tools += len(listOf(exchange.Request, "tools"))
		size.Bytes += len(exchange.Request) + len(exchange.say)
	}
	return size
}
