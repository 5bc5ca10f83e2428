package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"

	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("reasoning-switch", func() {
	const check = "reasoning-switch"
	variable, effort := object{"chat_template_kwargs": object{"enable_thinking": false}}, object{"reasoning_effort": "none"}
	plain := turn{reasoning: "Two and two.", content: "4", sentinel: true, usage: counts(10, 9)}
	quiet := turn{request: variable, content: "4"}
	loud := func(request object) turn { return turn{request: request, reasoning: "Two and two.", content: "4"} }

	twins("wants the answer in the content", check, told(plain, quiet), told(plain, turn{request: variable, reasoning: "4"}), "the answer is in the reasoning")
	twins("holds a switch to the reference", check, withReference(plain, quiet), withReference(plain, loud(variable)), "though enable_thinking turns that off")
	twins("and an effort of none to any switch that works", check, told(plain, quiet, turn{request: effort, content: "4"}), told(plain, quiet, loud(effort)), "though reasoning_effort")
	inline := func(open, end, thought string) func() story {
		return withReference(turn{content: open + "Hm." + end + "4", sentinel: true}, turn{request: variable, content: open + thought + end + "4"})
	}
	twins("allows empty tags", check, inline("<think>", "</think>", "\n\n"), inline("<think>", "</think>", "Hm."), "the model reasons")
	twins("in any family", check, inline("[THINK]", "[/THINK]", ""), inline("[THINK]", "[/THINK]", "Hm."), "the model reasons")
	counted := func(tokens int) func() story {
		return withReference(plain, turn{request: variable, content: "4", usage: counts(14, tokens)})
	}
	twins("finds reasoning that is only hidden", check, counted(2), counted(35), "the model reasons")
	twins("wants the next request to reason again", check,
		told(plain, quiet, loud(nil)), told(plain, quiet, turn{content: "4", usage: counts(14, 2)}), "stops reasoning")

	concludes("does not know a template's variables by itself", check, oracles.Skipped, "may not have", told(plain, loud(variable)))
	concludes("excuses a model that reasons on the reference too", check, oracles.Skipped, "on the reference too",
		withReference(plain, turn{request: variable, reasoning: "Hm.", content: "4", referenceTurn: &plain}))
	concludes("skips a model that never reasons", check, oracles.Skipped, "does not reason", told(turn{content: "4"}, quiet))
})
