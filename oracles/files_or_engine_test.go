package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("files-or-engine", func() {
	const check = "files-or-engine"
	wall := strings.Repeat("!", 24)
	sound := turn{content: "It is 4.", answer: "4"}
	walled := func(reference string) turn {
		return turn{content: wall, answer: "4", finish: "length", reference: reference}
	}
	weights := []history.File{{Name: "m.gguf", SHA256: "1"}}
	one := func(text string) history.Findings {
		return history.Findings{Count: 1, First: []history.Finding{{Text: text}}}
	}

	scanned := history.Inspection{Path: "m.gguf", Files: weights}
	verified, damaged, unscanned, otherCopy, otherBytes := scanned, scanned, scanned, scanned, scanned
	verified.Verified, verified.Original = true, "acme/tiny@1"
	damaged.Damage, unscanned.Unchecked = one("m.gguf: 1 NaN"), one("m.gguf: unscanned")
	otherCopy.Verified, otherCopy.Served, otherCopy.Relation = true, "/copy/m.gguf", history.OtherFiles
	otherBytes.Files = []history.File{{Name: "m.gguf", SHA256: "2"}}

	inspected := func(s story, files history.Inspection) story {
		s.inspection, s.beside = &files, []history.Check{{Name: "no-degeneration", Options: []byte(`{"trust_reference":false}`)}}
		if s.reference != nil {
			s.reference.Files = weights
		}
		return s
	}
	uninspected := func(s story) story {
		s = inspected(s, scanned)
		s.inspection = nil
		return s
	}

	twins("fails damaged files even if no reply shows it", check,
		func() story { return inspected(alone(sound), scanned) },
		func() story { return inspected(alone(sound), damaged) }, "files damaged: m.gguf: 1 NaN; the replies do not show it")
	twins("blames the engine on verified files", check,
		func() story { return inspected(alone(sound), verified) },
		func() story { return inspected(alone(walled("")), verified) }, "files verified and the engine is at fault: 1 of 1 reply degenerate")

	DescribeTable("concludes", func(build func() story, verdict oracles.Verdict, summary string) {
		Expect(build().result(check)).To(haveVerdict(verdict, summary))
	},
		Entry("damage behind a wall", func() story { return inspected(alone(walled("")), damaged) }, oracles.Fail, "files damaged"),
		Entry("an error in place of the reply", func() story {
			return inspected(alone(turn{response: &history.Response{Status: 500, Body: []byte(`{"error":{"message":"NaN"}}`)}}), damaged)
		}, oracles.Fail, "an error in place of the reply"),
		Entry("the reference answers from the same bytes", func() story { return inspected(compared(walled("4")), scanned) }, oracles.Fail, "the engine is at fault"),
		Entry("the reference answers from other bytes", func() story { return inspected(compared(walled("4")), otherBytes) }, oracles.Fail, "files not checked against their original"),
		Entry("the reference talks nonsense", func() story { return inspected(compared(walled("of the to in")), scanned) }, oracles.Fail, "files not checked against their original"),
		Entry("the reference breaks too", func() story { return inspected(compared(walled(wall)), scanned) }, oracles.Fail, "so suspect them"),
		Entry("the reference breaks on verified files", func() story { return inspected(compared(walled(wall)), verified) }, oracles.Fail, "the model itself is at fault"),
		Entry("a scan alone", func() story { return inspected(alone(walled("")), scanned) }, oracles.Fail, "pass --against"),
		Entry("a type that was not scanned", func() story { return inspected(compared(walled("4")), unscanned) }, oracles.Fail, "files not checked in full"),
		Entry("a server on another copy", func() story { return inspected(compared(walled("4")), otherCopy) }, oracles.Fail, "(repeated token in content); files not checked: the server loaded /copy/m.gguf"),
		Entry("a server on another quantization", func() story { return inspected(compared(walled("4")).on(otherWeights), verified) }, oracles.Fail, "the server has other weights"),
		Entry("a wall and no files", func() story { return uninspected(alone(walled(""))) }, oracles.Fail, "1 of 1 reply degenerate (repeated token in content); files not checked"),
		Entry("sound replies and no files", func() story { return uninspected(alone(sound)) }, oracles.Skipped, "files not checked"),
		Entry("sound replies and unscanned files", func() story { return inspected(alone(sound), unscanned) }, oracles.Inconclusive, "files not checked in full"),
		Entry("sound replies from another copy", func() story { return inspected(alone(sound), otherCopy) }, oracles.Skipped, "files not checked: the server loaded /copy/m.gguf"),
		Entry("sound replies from another quantization", func() story { return inspected(compared(sound).on(otherWeights), verified) }, oracles.Skipped, "the server has other weights"),
	)

	It("claims nothing of replies that it never saw", func() {
		Expect(inspected(alone(), damaged).result(check)).To(And(HaveField("Verdict", oracles.Fail), HaveField("Summary", "files damaged: m.gguf: 1 NaN")))
	})

	It("shows what clears files that have no original", func() {
		Expect(factsOf(inspected(compared(walled("4")), scanned).result(check))).To(ContainSubstring("reference: answers the same request rightly"))
	})

	It("shows the damage, and what it takes on trust", func() {
		many := damaged
		many.Damage.Count, many.Served = 9, "/models/m.gguf"
		Expect(factsOf(inspected(alone(sound), many).result(check))).To(Equal("files: m.gguf\nhashes: not compared with an original\n" +
			"damage: m.gguf: 1 NaN\ndamage: and 8 more, which the weights command lists\nserver's files: taken to be these; it calls them /models/m.gguf"))
	})
})
