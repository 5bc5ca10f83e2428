package direction

import (
	"fmt"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/inferdiff/inferdiff/history"
)

// leastChange is beyond what storing a setting in bfloat16 does to it.
const leastChange = 0.01

// Setting is one of a model's, with its own value.
type Setting struct {
	Name history.Setting
	Own  float64
	// step is the change of the first nudge. It moves the logprobs about as far as rounding does.
	step   float64
	phrase string
}

// Settings returns those that a reference can be nudged in.
func Settings(reference *history.Reference) []Setting {
	if reference.NormEpsilon == 0 {
		return nil
	}
	all := []Setting{
		{history.RopeBase, reference.RopeBase, 0.25, "a RoPE base of about %s (the model's is %s)"},
		{history.RopeScale, 1, 0.02, "RoPE positions about %[1]s times the model's"},
		{history.NormEpsilon, reference.NormEpsilon, 2e-4, "a norm epsilon of about %s (the model's is %s)"},
		{history.AttentionScale, 1, 0.03, "an attention scale about %[1]s times the model's"},
		{history.ResidualScale, 1, 0.05, "a residual scale about %[1]s times the model's"},
		{history.LogitScale, 1, 0, "a logit scale about %[1]s times the model's"},
	}
	if reference.RopeBase == 0 {
		return all[2:]
	}
	return all
}

// NeedsNudge is false for the logit scale, whose effect the replay shows.
func (s Setting) NeedsNudge() bool { return s.Name != history.LogitScale }

// ChangeTo measures a value so that the logprobs move about in proportion.
func (s Setting) ChangeTo(value float64) float64 {
	if s.Name == history.NormEpsilon {
		return value - s.Own
	}
	return math.Log(value / s.Own)
}

// After returns the value that a change leads to.
func (s Setting) After(change float64) float64 {
	const smallest = 1e-3
	switch s.Name {
	case history.NormEpsilon:
		return max(s.Own+change, smallest*s.Own)
	case history.LogitScale: // Its direction is the server's logits, not the reference's.
		return 1 / max(1-change, smallest)
	}
	const widest = 1e6
	return s.Own * max(1/widest, min(widest, math.Exp(change)))
}

// canChangeBy is false if the epsilon would be well below 0.
func (s Setting) canChangeBy(change float64) bool {
	return s.Name != history.NormEpsilon || change > -2*s.Own
}

func (s Setting) holds(f Fit) bool { return f.Shows() && s.canChangeBy(f.Change) }

// firstNudge goes up and down by turns. What any change does, such as flipping an expert, then cancels out.
func (s Setting) firstNudge(exchange int) float64 {
	if exchange%2 == 0 && s.Name != history.NormEpsilon {
		return s.After(-s.step)
	}
	return s.After(s.step)
}

// Estimate is the value that a server seems to have for a setting.
type Estimate struct {
	Setting
	Value float64
}

func (e Estimate) differs() bool { return math.Abs(e.Value/e.Own-1) >= leastChange }

func (e Estimate) String() string {
	spell := func(value float64, digits int) string {
		text := strconv.FormatFloat(value, 'g', digits, 64)
		if rounded, _ := strconv.ParseFloat(text, 64); rounded >= 1000 { // It has just been a number.
			return humanize.Commaf(rounded)
		}
		return text
	}
	const ownDigits = 7
	digits := 3
	if e.Name == history.NormEpsilon {
		digits = 2
	}
	return fmt.Sprintf(e.phrase, spell(e.Value, digits), spell(e.Own, ownDigits))
}
