package oracles_test

import (
	"math"

	. "github.com/onsi/ginkgo/v2"

	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("sound-logprobs", func() {
	const check = "sound-logprobs"
	first := withBytes("Hi", -0.1, "Hi", -0.1, "Yo", -3.4e38, "Ho", nil)
	saying := func(text string, entries ...object) turn {
		return turn{content: text, request: object{"logprobs": true}, logprobs: entries}
	}
	then := func(second object) func() story { return told(saying("Hi!", first, second)) }
	sound := then(withBytes("!", 0, "!", 0))
	twins("takes masked alternatives and a forced token, but no placeholder", check, sound, then(withBytes("!", 0)), "no alternatives")
	twins("fails a value above 0", check, sound, then(withBytes("!", 0.7, "!", 0.7)), "at most 0")
	twins("fails too much mass", check, sound, then(withBytes("!", -0.1, "!", -0.1, "?", math.Log(0.4))), "add up to 1.30")
	twins("fails a greedy token that is not on top", check,
		then(withBytes("!", -0.8, "?", -0.7, "!", -0.8)), then(withBytes("!", -4, "?", -0.1, "!", -4)), "behind the best")
	twins("wants true bytes to spell the text, where token text need not", check,
		told(saying("a 你", entry("Ġa", -1), entry("\uFFFD", -1), entry("", -1))),
		told(saying("a 你", withBytes("a ", -1), withBytes("\uFFFD", -1), withBytes("\uFFFD", -1))), "do not spell")
	twins("wants them in both modes", check,
		told(saying("Hi", first), streamed(saying("Hi", first))), told(saying("Hi", first), streamed(saying("Hi"))), "are missing")

	scored := func(entries ...object) turn {
		return turn{content: "Hi!", request: object{"logprobs": true, "top_logprobs": 2}, logprobs: entries}
	}
	hi, mark := entry("Hi", -1, "Hi", -1, "Yo", -2), entry("!", -0.1, "!", -0.1, "?", -3)
	whole, zeros := scored(hi, mark), scored(entry("Hi", 0), entry("!", 0))
	twins("a logprob of 0 for every token", "sound-logprobs", told(whole), told(zeros), "every token has a logprob of 0")
	twins("the same in one reply of two", "sound-logprobs", told(whole, zeros.asking(object{"top_logprobs": 0})), told(whole, zeros), "every token")
	twins("a mark that has no entry", "sound-logprobs", told(whole), told(scored(hi)), "do not spell")
	twins("a top list from the position before", "sound-logprobs", told(whole), told(scored(hi, entry("!", -0.1, "Hi", -1, "Yo", -2))), "another position's")

	concludes("is no pass on zeros that may be real", "sound-logprobs", oracles.Inconclusive, "", streaming(zeros.but(func(t *turn) { t.answer = "Hi" })))
})
