package agreement

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
)

// bias is an excess of one event over its opposite, among others, with the limits of an excess.
type bias struct {
	one, other, among   event
	harmless, tolerated float64
	meaning             string
}

const respelled = "the target's values differ from the reference's in spacing, punctuation, case or type"

var biases = []bias{
	{respelledShorter, respelledLonger, sameTool, 0.02, 0.1, respelled},
	{respelledLonger, respelledShorter, sameTool, 0.02, 0.1, respelled},
	{moreUnquoted, fewerUnquoted, sameTool, 0.1, 0.3, "the target's values are not those of the prompt, where the reference's are"},
	{shorterValues, longerValues, sameTool, 0.1, 0.3, "the target's arguments differ from the reference's, and are no longer"},
	{longerValues, shorterValues, sameTool, 0.1, 0.3, "the target's arguments differ from the reference's, and are no shorter"},
	{earlierTool, laterTool, bothCall, 0.1, 0.3, "the target prefers tools that come earlier in the list than the reference's"},
	{laterTool, earlierTool, bothCall, 0.1, 0.3, "the target prefers tools that come later in the list than the reference's"},
}

// byChance allows for a short file, in which two servers that sample lean one way or the other. They seldom respell
// a value, so fewer of those are suspect.
func (l bias) byChance(one, other int) bool {
	const standardErrors, fewRespelled = 3.5, 6
	if l.meaning == respelled && other == 0 {
		return one < fewRespelled
	}
	return float64(one-other) < standardErrors*math.Sqrt(float64(one+other))
}

// compareCalls notes how two replies with calls differ. Nobody knows which is right, so each kind of difference is given a
// direction that swapping the replies reverses. Sampling and near ties go both ways alike, and a fault keeps to one.
func compareCalls(happened map[event]bool, s *history.Sample, theirs wire.Reply) {
	lean := func(order int, below, above event) {
		happened[below], happened[above] = order < 0, order > 0
	}
	ours, tools := s.Reply.ToolCalls, replies.ToolNames(s.Asked.Tools)
	lean(cmp.Compare(slices.Index(tools, ours[0].Name), slices.Index(tools, theirs.ToolCalls[0].Name)), earlierTool, laterTool)

	// A call that the token limit cut says nothing of its values.
	if s.Asked.HitCap(s.Reply) || s.Asked.HitCap(theirs) {
		return
	}
	a, b := argumentsInCommon(ours, theirs.ToolCalls)
	if happened[sameTool] = len(a) > 0; !happened[sameTool] {
		return
	}
	textA, textB := strings.Join(a, ""), strings.Join(b, "")
	order := cmp.Or(cmp.Compare(len(textA), len(textB)), strings.Compare(textA, textB))
	lean(order, shorterValues, longerValues)
	if lettersOf(a) == lettersOf(b) {
		lean(order, respelledShorter, respelledLonger)
	}
	prompt := s.Asked.Text()
	lean(cmp.Compare(countUnquoted(a, prompt), countUnquoted(b, prompt)), fewerUnquoted, moreUnquoted)
}

// argumentsInCommon returns the canonical arguments of the tools that both sides call equally often, in one order.
func argumentsInCommon(ours, theirs []wire.ToolCall) (a, b []string) {
	byTool := func(calls []wire.ToolCall) map[string][]string {
		arguments := map[string][]string{}
		for _, call := range calls {
			arguments[call.Name] = append(arguments[call.Name], replies.Canonical(call.Arguments))
		}
		return arguments
	}
	our, their := byTool(ours), byTool(theirs)
	for _, name := range slices.Sorted(maps.Keys(our)) {
		if len(our[name]) == len(their[name]) {
			a, b = append(a, slices.Sorted(slices.Values(our[name]))...), append(b, slices.Sorted(slices.Values(their[name]))...)
		}
	}
	return a, b
}

// leaves returns the strings, numbers and the like in JSON texts.
func leaves(texts []string) (values []gjson.Result) {
	var walk func(_, value gjson.Result) bool
	walk = func(_, value gjson.Result) bool {
		if value.Type == gjson.JSON {
			value.ForEach(walk)
		} else {
			values = append(values, value)
		}
		return true
	}
	for _, text := range texts {
		walk(gjson.Result{}, gjson.Parse(text))
	}
	return values
}

// lettersOf is what is left of values when a parser trims them, guesses their types, or changes their case.
func lettersOf(arguments []string) string {
	var letters strings.Builder
	for _, value := range leaves(arguments) {
		letters.WriteString(replies.Keep(strings.ToLower(value.String()), func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }))
	}
	return letters.String()
}

// countUnquoted counts the values that are nowhere in the prompt.
func countUnquoted(arguments []string, prompt string) int {
	return len(slices.DeleteFunc(leaves(arguments), func(value gjson.Result) bool { return strings.Contains(prompt, value.String()) }))
}
