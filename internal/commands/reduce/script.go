package reduce

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
)

// script is requests to send in order. It is never changed in place.
type script []exchange

type exchange = history.Exchange

// scriptOf takes out of a case's requests what the runner put in for this server, as it will again.
func scriptOf(c *history.Case) (all script) {
	for _, s := range c.Samples {
		if s.Resizes > 0 {
			continue
		}
		exchange := s.Exchange
		exchange.Response = history.Response{}
		for _, key := range []string{"return_token_ids", "return_meta_info", "return_prompt_token_ids", "cache_prompt", "cache_salt"} {
			exchange.Request = without(exchange.Request, key)
		}
		if gjson.GetBytes(exchange.Request, "model").Str == c.Target.Model {
			exchange.Request = without(exchange.Request, "model")
		}
		all = append(all, exchange)
	}
	return all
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
		return without(request, key)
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

// keepsGrounds reports whether each request still holds all that it did of its right reply: the tools to call,
// their arguments, the words to repeat. Without those, a healthy server would fail it too.
func (s script) keepsGrounds(before script) bool {
	for i, exchange := range s {
		grounds := strings.Fields(exchange.Answer)
		for _, call := range exchange.Calls {
			grounds = append(grounds, call.Name)
			for _, value := range gjson.Parse(call.Arguments).Map() {
				grounds = append(grounds, value.String())
			}
		}
		then, now := history.ReadRequest(before[i].Request).Text(), history.ReadRequest(exchange.Request).Text()
		if slices.ContainsFunc(grounds, func(text string) bool { return strings.Contains(then, text) && !strings.Contains(now, text) }) {
			return false
		}
	}
	return true
}

// Size is how much a script sends.
type Size struct{ Requests, Messages, Tools, Bytes int }

func (s script) size() Size {
	size := Size{Requests: len(s)}
	for _, exchange := range s {
		size.Messages += len(listOf(exchange.Request, "messages"))
		size.Tools += len(listOf(exchange.Request, "tools"))
		size.Bytes += len(exchange.Request)
	}
	return size
}
