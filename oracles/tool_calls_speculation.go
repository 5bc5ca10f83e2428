package oracles

import (
	"fmt"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// unevenSpeculation says if only some kinds of request are drafted for. A fault of speculation then shows only in those.
func unevenSpeculation(target history.Target, list []*history.Sample) string {
	mode := func(s *history.Sample) string {
		return map[bool]string{true: "greedy", false: "sampled"}[s.Asked.Greedy()] + map[bool]string{true: " streamed", false: " unstreamed"}[s.Asked.Stream]
	}
	// A reply says nothing of its drafts without whatever carries this server's counts of them.
	counted := samples.Filter(list, func(s *history.Sample) bool {
		unread := target.MetaInfo && !s.Reply.MetaInfo || target.DraftCounters && s.Drafts == nil
		return s.Reply.Speculated || s.Reply.Usage != nil && !unread
	})
	with, without := samples.SplitNames(counted, mode, func(s *history.Sample) bool { return s.Reply.Speculated })
	if len(with) == 0 || len(without) == 0 {
		return ""
	}
	return fmt.Sprintf("the server reports speculation for %s requests, and none for %s ones", words.List(with, "and"), words.List(without, "or"))
}
