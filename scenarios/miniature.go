package scenarios

import "slices"

// What a model of random weights cannot show. It writes words in no order, and never ends its turn.
var (
	// askingChecks judge what a reply says. A case goes on without them, if it has others.
	askingChecks = []string{"known-answer", "no-degeneration"}
	// skilledChecks are of no use without a call, an end of turn or a form that the model must choose.
	skilledChecks = []string{
		"tool-calls", "tool-agreement", "tool-choice", "stops-at-eos", "fits-schema", "reasoning-switch", "intact-text", "round-trip", "steady-drafts", "head-drafts",
	}
	// shapeChecks need a skill where tools are offered, since a reply that was cut may then be half a call.
	shapeChecks = []string{"framing", "same-streamed", "same-on-every-api"}
	// skilledScenarios have other checks, which wait for such replies.
	skilledScenarios = []string{"channel", "frame-repetition", "kv-quant", "finish", "completions-stop"}
)

// ForMiniature fits the built-in cases to a model of random weights. It marks those that need a skill.
func ForMiniature(loaded []Scenario) {
	for _, scenario := range loaded {
		for index := range scenario.Cases {
			if c := &scenario.Cases[index]; c.source == BuiltIn && !c.NeedsPuppet() {
				c.dropSkill()
			}
		}
	}
}

func (c *Case) dropSkill() {
	among := func(names []string) func(Check) bool {
		return func(check Check) bool { return slices.Contains(names, check.Name) }
	}
	kept := slices.DeleteFunc(slices.Clone(c.Checks), among(askingChecks))
	c.NeedsSkill = len(kept) == 0 || c.Soak || slices.ContainsFunc(kept, among(skilledChecks)) || slices.Contains(skilledScenarios, c.Scenario)
	c.NeedsSkill = c.NeedsSkill || c.Sets("tools") && slices.ContainsFunc(kept, among(shapeChecks))
	if c.Unskilled = !c.NeedsSkill; c.Unskilled {
		listed := slices.DeleteFunc(slices.Clone(c.Checks[:len(c.Checks)-c.implied]), among(askingChecks))
		c.Checks, c.implied = kept, len(kept)-len(listed)
	}
}
