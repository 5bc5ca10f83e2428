package reduce

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// shrinker makes a script smaller, one step at a time.
type shrinker struct {
	best script
	// fails tests a candidate. After an error it must go on returning false.
	fails func(script) bool
}

func (s *shrinker) accept(candidate script) bool {
	if candidate.size().Bytes >= s.best.size().Bytes || !s.fails(candidate) {
		return false
	}
	s.best = candidate
	return true
}

func (s *shrinker) acceptEdit(index int, edit func(request []byte) []byte) bool {
	candidate := s.best.edited(index, edit)
	return candidate.keepsGrounds(s.best) && s.accept(candidate)
}

// shrink goes on until no pass finds anything to drop. shown has the numbers of the exchanges that the failure showed.
func (s *shrinker) shrink(shown []int) {
	s.guess(shown)
	for before := (Size{}); before != s.best.size(); {
		before = s.best.size()
		thin(s.best, 1, 1, func(kept []exchange) bool { return s.accept(kept) })
		for i := range s.best {
			if i == slices.IndexFunc(s.best, func(e exchange) bool { return conversationOf(e.Request) == conversationOf(s.best[i].Request) }) {
				s.shrinkConversation(i)
			}
			s.dropSettings(i)
		}
	}
}

// guess tries what mostly works, before the search that always does.
func (s *shrinker) guess(shown []int) {
	if len(shown) == 0 {
		return
	}
	for _, keep := range []func(number int) bool{
		func(number int) bool { return number == shown[0] },
		func(number int) bool { return number <= shown[0] },
		func(number int) bool { return number <= slices.Max(shown) },
	} {
		if kept := slices.DeleteFunc(slices.Clone(s.best), func(e exchange) bool { return !keep(e.Number) }); len(kept) > 0 && s.accept(kept) {
			return
		}
	}
}

// thin drops runs of items, from halves down to the finest length, for as long as accept takes what is left.
func thin[T any](items []T, fewest, finest int, accept func(kept []T) bool) {
	for length := (len(items) + 1) / 2; length >= finest; length = min(length/2+length%2, length-1) {
		for start := 0; start < len(items); {
			if kept := slices.Concat(items[:start], items[min(start+length, len(items)):]); len(kept) >= fewest && accept(kept) {
				items = kept
			} else {
				start += length
			}
		}
	}
}

var sentence = regexp.MustCompile(`(?s).*?(?:[.!?。]\s+|\n+|$)`)

func (s *shrinker) shrinkConversation(index int) {
	thinList := func(key string, fewest int) {
		thin(listOf(s.best[index].Request, key), fewest, 1, func(kept []string) bool {
			return s.acceptEdit(index, func(request []byte) []byte { return withList(request, key, kept) })
		})
	}
	thinList("tools", 0)
	thinList("messages", 1)
	for i := range listOf(s.best[index].Request, "messages") {
		path := fmt.Sprintf("messages.%d.content", i)
		// A prompt that fails by its length alone would otherwise have each of its sentences tried.
		const finestShare = 16
		sentences := sentence.FindAllString(gjson.GetBytes(s.best[index].Request, path).Str, -1)
		thin(sentences, 1, max(1, len(sentences)/finestShare), func(kept []string) bool {
			return s.acceptEdit(index, func(request []byte) []byte {
				changed, _ := sjson.SetBytes(slices.Clone(request), path, strings.Join(kept, "")) // The path is valid.
				return changed
			})
		})
	}
}

// dropSettings leaves the temperature and the cap, without which a reply would be random or endless.
func (s *shrinker) dropSettings(index int) {
	kept := []string{"messages", "tools", "temperature", "max_tokens", "max_completion_tokens", "top_logprobs"}
	for _, key := range gjson.GetBytes(s.best[index].Request, "@keys").Array() {
		if slices.Contains(kept, key.Str) {
			continue
		}
		// Servers refuse the second of each pair without the first.
		dependent := map[string]string{"logprobs": "top_logprobs", "stream": "stream_options"}[key.Str]
		s.acceptEdit(index, func(request []byte) []byte {
			if dependent != "" {
				request = without(request, dependent)
			}
			return without(request, key.Str)
		})
	}
}
