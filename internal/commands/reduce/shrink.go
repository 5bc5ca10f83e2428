package reduce

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/scenarios"
)

// shrinker makes a script smaller, one step at a time.
type shrinker struct {
	whole, best script
	needs       needs
	// fails tests a candidate. It is harmless if a fixed server is sure to pass it, given that it passes the best so far.
	// After an error, fails must go on returning false.
	fails func(candidate script, harmless bool) bool
}

func (s *shrinker) accept(candidate script, harmless bool) bool {
	if candidate.size().Bytes >= s.best.size().Bytes || !candidate.keepsSources() || !s.needs.keepsControls(candidate, s.whole) || !s.fails(candidate, harmless) {
		return false
	}
	s.best = candidate
	return true
}

func (s *shrinker) acceptEdit(index int, harmless bool, edit func(request []byte) []byte) bool {
	candidate := s.best.edited(index, edit)
	harmless = harmless || !slices.ContainsFunc(s.best.alike(index), func(e exchange) bool { return !s.needs.mayAskAnything(e) })
	return candidate.staysValid(s.best) && candidate.keepsGrounds(s.best) && s.accept(candidate, harmless)
}

// shrink goes on until no pass finds anything to drop. shown has the numbers of the exchanges that the failure showed.
func (s *shrinker) shrink(shown []int) {
	s.guess(shown)
	if !s.needs.answers && slices.ContainsFunc(s.best, exchange.Checkable) && s.fails(s.best.unheld(), true) {
		s.best = s.best.unheld()
	}
	for before := (Size{}); before != s.best.size(); {
		before = s.best.size()
		thin(s.best, 1, 1, func(kept []exchange) bool { return s.accept(kept, true) })
		for i := range s.best {
			if s.best[i].Route != nil {
				continue // Nothing is known of what its route takes.
			}
			if s.best.alike(i)[0].Number == s.best[i].Number && s.best.source(i) < 0 {
				s.shrinkConversation(i)
			}
			s.dropSettings(i)
			if say := s.best[i].say; say != "" && !slices.ContainsFunc(s.best[:i], func(e exchange) bool { return e.say == say }) {
				s.shrinkSay(i)
			}
		}
	}
}

// guess tries what mostly works, before the search that always does.
func (s *shrinker) guess(shown []int) {
	at := slices.IndexFunc(s.best, func(e exchange) bool { return len(shown) > 0 && e.Number == shown[0] })
	if at < 0 {
		return
	}
	alike := s.best.alike(at)
	for _, keep := range []func(e exchange) bool{
		func(e exchange) bool { return e.Number == shown[0] },
		func(e exchange) bool { return e.Number == shown[0] || e.Number == alike[0].Number },
		func(e exchange) bool { return e.Number <= shown[0] },
		func(e exchange) bool { return e.Number <= slices.Max(shown) },
	} {
		if s.accept(slices.DeleteFunc(slices.Clone(s.best), func(e exchange) bool { return !keep(e) }), true) {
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
	// Where the right calls are known, so is which tools are spare.
	knowsCalls := slices.ContainsFunc(s.best.alike(index), func(e exchange) bool { return e.Calls != nil })
	thin(listOf(s.best[index].Request, "tools"), 0, 1, func(kept []string) bool {
		return s.acceptEdit(index, knowsCalls && len(kept) > 0, func(request []byte) []byte { return withList(request, "tools", kept) })
	})
	// Most messages can go only with their partners: a question with its answer, and calls with their results.
	for _, followers := range [][]string{{"assistant", "tool"}, {"tool"}} {
		thin(turnsOf(s.best[index].Request, followers), 1, 1, func(kept []string) bool {
			return s.acceptEdit(index, false, func(request []byte) []byte { return withList(request, "messages", kept) })
		})
	}
	for i := range listOf(s.best[index].Request, "messages") {
		s.thinSentences(index, fmt.Sprintf("messages.%d.content", i))
	}
}

// turnsOf joins each message with those after it that have one of some roles.
func turnsOf(request []byte, followers []string) (turns []string) {
	for _, message := range listOf(request, "messages") {
		if len(turns) > 0 && slices.Contains(followers, gjson.Get(message, "role").Str) {
			turns[len(turns)-1] += "," + message
		} else {
			turns = append(turns, message)
		}
	}
	return turns
}

// thinSentences drops padding first, which is harmless, and then any sentence.
func (s *shrinker) thinSentences(index int, path string) {
	isPadding := func(text string) bool { return s.best[index].Generated && scenarios.IsFiller(text) }
	for _, harmless := range []bool{true, false} {
		sentences := sentence.FindAllString(gjson.GetBytes(s.best[index].Request, path).Str, -1)
		var fixed, loose []int
		for i, text := range sentences {
			if harmless && !isPadding(text) {
				fixed = append(fixed, i)
			} else {
				loose = append(loose, i)
			}
		}
		// A prompt that fails by its length alone would otherwise have each of its sentences tried.
		const finestShare = 16
		thin(loose, 1-len(fixed), max(1, len(loose)/finestShare), func(kept []int) bool {
			var text strings.Builder
			for _, i := range slices.Sorted(slices.Values(slices.Concat(fixed, kept))) {
				text.WriteString(sentences[i])
			}
			return s.acceptEdit(index, harmless, func(request []byte) []byte {
				changed, _ := sjson.SetBytes(slices.Clone(request), path, text.String()) // The path is valid.
				return changed
			})
		})
	}
}

// dropSettings leaves the temperature and the cap, without which a reply would be random or endless.
func (s *shrinker) dropSettings(index int) {
	kept := []string{"messages", "tools", "temperature", "max_tokens", "max_completion_tokens", "top_logprobs", previousID}
	if !s.needs.anyReply {
		// The reference can pass without these, where a server that tells less of its replies cannot.
		kept = append(kept, "logprobs", "stream_options")
	}
	for _, key := range gjson.GetBytes(s.best[index].Request, "@keys").Array() {
		if !slices.Contains(kept, key.Str) {
			s.acceptEdit(index, key.Str == "stream", func(request []byte) []byte { return withoutSetting(request, key.Str) })
		}
	}
}
