package engine_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

var _ = Describe("On the hybrid canary, the fault", func() {
	hybrid := func(fault string) *engine.Server {
		return start(engine.Options{Weights: canary.HybridName, Fault: fault})
	}
	const story, poem = "Write a short story about owls.", "Write a poem about maps."
	prose := object{"max_tokens": 40}

	It("state-not-rolled-back is sound up to the first rejected draft", func() {
		got, want := chat(hybrid("state-not-rolled-back"), story, prose), chat(hybrid(""), story, prose)
		const first = "choices.0.logprobs.content.0"
		Expect(got.Get(first).Raw).To(Equal(want.Get(first).Raw))
		Expect(bits(got)).NotTo(Equal(bits(want)))
		// A reply this short has no room for a draft.
		Expect(bits(chat(hybrid("state-not-rolled-back"), story, object{"max_tokens": 2}))).To(Equal(bits(chat(hybrid(""), story, object{"max_tokens": 2}))))
	})

	It("state-past-fork strikes a fork before the prompt's last snapshot, and none after it", func() {
		server, sound := hybrid("state-past-fork"), hybrid("")
		opening := padding(12) + "\n\n"
		for _, text := range []string{opening + story, opening + story, opening + story + " Be brief."} {
			Expect(bits(chat(server, text))).To(Equal(bits(chat(sound, text))))
		}
		Expect(bits(chat(server, opening+poem))).NotTo(Equal(bits(chat(sound, opening+poem))))
	})

	It("state-inherited strikes from the second request, until the cache is emptied", func() {
		server, sound := hybrid("state-inherited"), hybrid("")
		Expect(bits(chat(server, story))).To(Equal(bits(chat(sound, story))))
		Expect(bits(chat(server, poem))).NotTo(Equal(bits(chat(sound, poem))))
		ask(server, "/reset_prefix_cache", object{})
		Expect(bits(chat(server, poem))).To(Equal(bits(chat(sound, poem))))
	})

	DescribeTable("in the MTP head changes no bit, and has hardly a draft accepted:", func(fault string) {
		count := "Count from 11 to 24. Write only the numbers, separated by commas."
		got, want := chat(hybrid(fault), count, prose), chat(start(engine.Options{Weights: canary.HybridName, Draft: engine.DraftMTP}), count, prose)
		Expect(bits(got)).To(Equal(bits(want)))
		Expect(got.Get(draftCounts).Value()).To(HaveExactElements(BeNumerically("<", want.Get(draftCounts+".0").Num/4), BeNumerically(">", 10)))
	}, EntryDescription("%s"), Entry(nil, "mtp-nan"), Entry(nil, "mtp-norms"))

	DescribeTable("is refused on a model without its part:", func(ctx context.Context, fault, part string) {
		_, err := engine.Start(ctx, engine.Options{Weights: canary.Name, Fault: fault})
		Expect(err).To(And(MatchError(engine.ErrBadWeights), MatchError(ContainSubstring(fault+" needs a model with "+part+", such as canary-hybrid"))))
	}, EntryDescription("%[1]s"), Entry(nil, "state-inherited", "recurrent layers"), Entry(nil, "wrong-expert", "experts"), Entry(nil, "mtp-eos-in-bonus", "an MTP head"))
})
