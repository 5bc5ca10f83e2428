package compare

import (
	"cmp"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// CanScore reports whether the target's reply can be put to the reference's scoring route: both must give ids, and
// the ids must mean the same, which equal first tokens or equal prompts show.
func CanScore(s *history.Sample, theirs wire.Reply) bool {
	ours := s.Reply
	return s.Asked.Greedy() && len(ours.TokenIDs) > 0 && len(theirs.TokenIDs) > 0 && len(theirs.PromptTokenIDs) > 0 &&
		(ours.TokenIDs[0] == theirs.TokenIDs[0] || slices.Equal(ours.PromptTokenIDs, theirs.PromptTokenIDs))
}

// FromScores weighs every token of a reply. scores are the reference's for those tokens after its own prompt.
// The noise is how far they are from what it said of the same tokens while it wrote its own reply.
func FromScores(s *history.Sample, theirs wire.Reply, scores []wire.TokenLogprob) *history.Replay {
	read := AnswerOf(wire.Reply{Logprobs: scores})
	read.NoteRepeat(AnswerOf(theirs))
	claimed := AnswerOf(s.Reply).Steps
	replay := &history.Replay{Exchange: s.Number, Source: history.FromIDs, Complete: true, PromptTokens: len(theirs.PromptTokenIDs)}
	for i, step := range read.Steps {
		if len(step) == 1 {
			continue
		}
		var claims Step
		if len(claimed) == len(scores) {
			claims = claimed[i]
		}
		ranked := slices.SortedStableFunc(slices.Values(step), func(a, b Choice) int { return cmp.Compare(b.Logprob, a.Logprob) })
		position := positionOf(ranked, step[0], claims)
		// Markup shows as the end of a turn does, but only the last token can be taken for one.
		if i < len(scores)-1 && position.Emitted.ID == EndOfTurn.ID && !isEnd(s.Reply.TokenIDs[i], theirs) {
			continue
		}
		replay.Positions = append(replay.Positions, position)
	}
	if len(replay.Positions) == 0 {
		return nil
	}
	return replay
}

func isEnd(id int32, theirs wire.Reply) bool {
	return theirs.FinishReason == "stop" && id == theirs.TokenIDs[len(theirs.TokenIDs)-1]
}
