package compare

import (
	"hash/crc32"
	"slices"
	"strings"
	"unicode"

	"github.com/inferdiff/inferdiff/history"
)

// EndOfTurn stands for whichever token ends a reply, since servers do not say which they have.
var EndOfTurn = history.Token{ID: -1, Bytes: history.Bytes("<end of turn>")}

// fewestSteps is how much of a reply must agree for that to count, if the rest cannot be weighed.
const fewestSteps = 8

// Diverge weighs a greedy reply by the reference's logprobs, up to and including the first token in which they differ.
// It goes by text, since the two need not agree on ids, and the target need not name its tokens at all.
func Diverge(s *history.Sample, theirs Answer) *history.Replay {
	var w walk
	w.ours, w.theirs = parsedAlike(AnswerOf(s.Reply), theirs)
	w.cut = s.Asked.HitCap(s.Reply) || s.Asked.StopStrings || len(s.Reply.ToolCalls) > 0
	replay := &history.Replay{Exchange: s.Number, Source: history.FromText, Complete: true, PromptTokens: theirs.PromptTokens}
	outcome := w.compare()
	if outcome == unweighed && len(w.positions) == 0 && !s.Asked.RendersFreely() {
		w.positions, outcome = weighOpening(w.ours, theirs), parted
	}
	switch {
	case !s.Asked.Greedy():
		return &history.Replay{Exchange: s.Number, Problem: "only the bundled engine can weigh a sampled reply"}
	case len(theirs.Steps) == 0:
		return &history.Replay{Exchange: s.Number, PromptTokens: theirs.PromptTokens, Problem: "the reference gave no logprobs for this request"}
	case len(w.positions) == 0 || outcome == unweighed && len(w.positions) < fewestSteps:
		return &history.Replay{Exchange: s.Number, PromptTokens: theirs.PromptTokens, Problem: "the replies part early, where the reference's logprobs do not tell how far"}
	}
	replay.Positions, replay.Partial = w.positions, outcome != agreed
	return replay
}

type outcome int

const (
	agreed outcome = iota
	// parted is a difference that the last position weighs, and unweighed one that no position does.
	parted
	unweighed
)

type walk struct {
	ours, theirs Answer
	// cut is set if our text may end for another reason than the model's choice.
	cut       bool
	positions []history.Position
}

func (w *walk) compare() outcome {
	ourSteps, theirSteps := w.ours.Steps, w.theirs.Steps
	for channel, texts := range [][2]history.Bytes{{w.ours.Reasoning, w.theirs.Reasoning}, {w.ours.Content, w.theirs.Content}} {
		ourText, theirText := strings.TrimSpace(string(texts[0])), strings.TrimSpace(string(texts[1]))
		isContent := channel == 1
		var ourLaid, theirLaid []placed
		ourLaid, ourSteps = layout(ourSteps, ourText)
		theirLaid, theirSteps = layout(theirSteps, theirText)
		if isContent && w.theirs.Finish == "stop" && len(w.theirs.Calls) == 0 && len(theirSteps) == 1 && control.MatchString(theirSteps[0][0].Text) {
			theirLaid = append(theirLaid, placed{theirSteps[0], len(theirText), len(theirText) + 1})
		}
		if result := w.compareText(ourText, theirText, ourLaid, theirLaid, isContent); result != agreed {
			return result
		}
	}
	if len(w.ours.Calls)+len(w.theirs.Calls) > 0 {
		return unweighed
	}
	return agreed
}

func (w *walk) compareText(ours, theirs string, ourLaid, theirLaid []placed, isContent bool) outcome {
	common := 0
	for common < min(len(ours), len(theirs)) && ours[common] == theirs[common] {
		common++
	}
	// What ends reasoning is markup, which the entries may not show.
	endsTurn := isContent && !w.cut
	covering := slices.IndexFunc(theirLaid, func(p placed) bool { return p.end > common })
	agree := func(laid []placed) {
		for _, p := range laid {
			if len(p.Step) > 1 {
				w.positions = append(w.positions, positionOf(p.Step, p.Step[0], stepAt(ourLaid, p.start)))
			}
		}
	}
	switch {
	case ours == theirs && endsTurn:
		agree(theirLaid)
		return agreed
	case ours == theirs:
		agree(slices.DeleteFunc(theirLaid, func(p placed) bool { return p.end > common }))
		return agreed
	case covering < 0:
		agree(theirLaid)
		return unweighed
	case theirLaid[covering].start > common || len(theirLaid[covering].Step) == 1 || common == len(ours) && !endsTurn:
		agree(theirLaid[:covering])
		return unweighed
	}
	at, choice := mostCharitable(theirLaid[:covering+1], ours, endsTurn)
	agree(theirLaid[:at])
	w.positions = append(w.positions, positionOf(theirLaid[at].Step, choice, stepAt(ourLaid, theirLaid[at].start)))
	return parted
}

// mostCharitable finds the smallest slip that would give our text. The texts part in the last step's token, but the
// tokens may have parted sooner: " the" is also how " there" begins.
func mostCharitable(laid []placed, ours string, endsTurn bool) (at int, choice Choice) {
	const furthestBack = 3
	at = len(laid) - 1
	last := laid[at]
	// A token that is not listed is at best as likely as the last that is.
	choice = last.Step[len(last.Step)-1]
	choice.Text = firstWord(ours[last.start:])
	for i := max(0, len(laid)-furthestBack); i < len(laid); i++ {
		step, rest := laid[i].Step, ours[laid[i].start:]
		for _, rival := range step[1:] {
			token := rival.Text
			if laid[i].start == 0 {
				token = strings.TrimLeftFunc(token, unicode.IsSpace)
			}
			fits := strings.HasPrefix(rest, token) || strings.HasPrefix(token, rest) && (!endsTurn || strings.TrimSpace(token[len(rest):]) == "")
			if control.MatchString(rival.Text) {
				fits = rest == "" || rival.Text != "" && fits
			}
			// A rival in a mangled spelling could be any character outside ASCII.
			fits = fits || strings.ContainsRune(token, unicode.ReplacementChar) && strings.ContainsFunc(firstWord(rest), func(r rune) bool { return r > unicode.MaxASCII })
			if fits && step[0].Logprob-rival.Logprob <= laid[at].Step[0].Logprob-choice.Logprob {
				at, choice = i, rival
			}
		}
	}
	return at, choice
}

func firstWord(text string) string {
	const longest = 16
	end := strings.IndexFunc(strings.TrimLeftFunc(text, unicode.IsSpace), unicode.IsSpace)
	if end >= 0 {
		text = text[:end+len(text)-len(strings.TrimLeftFunc(text, unicode.IsSpace))]
	}
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}

func stepAt(laid []placed, start int) Step {
	if i := slices.IndexFunc(laid, func(p placed) bool { return p.start == start }); i >= 0 {
		return laid[i].Step
	}
	return nil
}

// positionOf puts the reference's own token first, even if a penalty made it choose against its logprobs.
func positionOf(theirs Step, emitted Choice, claimed Step) history.Position {
	position := history.Position{Emitted: scoredOf(emitted)}
	for _, choice := range theirs {
		position.Top = append(position.Top, scoredOf(choice))
	}
	for _, claim := range claimed {
		if known := theirs.find(claim.Text); known != nil && len(claimed) > 1 {
			position.Claims = append(position.Claims, history.Claim{Scored: scoredOf(*known), Claimed: claim.Logprob})
		}
	}
	return position
}

func scoredOf(c Choice) history.Scored {
	token := history.Token{ID: int32(crc32.ChecksumIEEE([]byte(c.Text)) >> 1), Bytes: []byte(c.Text)}
	if control.MatchString(c.Text) {
		token = EndOfTurn
	}
	return history.Scored{Token: token, Logprob: c.Logprob, Control: c.Again}
}
