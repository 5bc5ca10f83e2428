package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("stop-strings", func() {
	const check, whole = "stop-strings", "Hello! How can I help?"
	stopped := func(stop, text, finish string, more ...string) func() story {
		request := object{"stop": []string{"#@", stop}}
		for _, option := range more {
			request[option] = true
		}
		return told(turn{content: whole, finish: "length"}, turn{content: text, finish: finish, request: request})
	}
	sound := stopped("How can", "Hello! ", "stop")
	twins("fails a stop string that stays", check, sound, stopped("How can", "Hello! How can", "stop"), "holds a stop string")
	twins("fails its start", check, stopped("How can", "Hello!", "stop"), stopped("How can", "Hello! How", "stop"), "the start of the stop")
	twins("fails one that is only deleted", check, sound, stopped("How", "Hello!  can I help?", "length"), "is deleted")
	twins("fails the wrong reason", check, sound, stopped("How can", "Hello! ", "length"), "the finish reason is length")
	twins("wants a partial match released at the end", check,
		stopped("help?!", whole, "length"), stopped("help?!", "Hello! How can I ", "length"), "text is lost")
	It("neither passes nor fails a reply that took another path, or was asked to keep the string", func() {
		Expect(stopped("How", "Hi there.", "stop")().result(check).Verdict).To(Equal(oracles.Inconclusive))
		Expect(stopped("How", "Hello! How", "stop", "include_stop_str_in_output")().result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	concludes("is no pass on no text to stop", "stop-strings", oracles.Inconclusive, "", streaming(turn{}, turn{}.asking(object{"stop": "a"})))

	concludes("is no pass on a stop string that never came near", "stop-strings", oracles.Inconclusive, "", told(turn{content: "red green"}, turn{content: "red green", request: object{"stop": "###"}}))

	second := func(text string) func() story {
		return told(choices(whole, whole), choices("Hello! ", text).asking(object{"stop": "How"}))
	}
	twins("holds every choice to it", check, second("Hello! "), second(whole), "holds a stop string")
})
