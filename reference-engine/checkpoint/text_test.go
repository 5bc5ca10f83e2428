package checkpoint_test

import (
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

var _ = Describe("OpenText", func() {
	openText := func(ctx SpecContext, name string) checkpoint.Text {
		GinkgoHelper()
		text, err := checkpoint.OpenText(ctx, name)
		Expect(err).NotTo(HaveOccurred())
		return text
	}
	withTemplate := ggufWith("a", 1, key("tokenizer.chat_template", "T"))
	haveTemplate := HaveKeyWithValue("tokenizer.chat_template", "T")

	It("fetches no weights from the hub, and nothing a second time", func(ctx SpecContext) {
		hub := newMockHub(smallModel())
		text := openText(ctx, repository)
		Expect(text.Alone).To(BeTrue())
		Expect(text.ReadFile("chat_template.jinja")).To(BeEquivalentTo("{{ messages }}"))
		Expect(hub.requests(weightsName)).To(BeEmpty())

		sent := len(hub.requests(""))
		Expect(openText(ctx, repository).Alone).To(BeTrue())
		Expect(hub.requests("")).To(HaveLen(sent))
	})

	It("keeps to the revision whose weights are in the cache", func(ctx SpecContext) {
		hub := newMockHub(smallModel())
		Expect(resolve(repository)).NotTo(BeEmpty())
		hub.commit, hub.files["chat_template.jinja"] = strings.Repeat("b", 40), []byte("newer")
		text := openText(ctx, repository)
		Expect(text.Alone).To(BeFalse())
		Expect(text.ReadFile("chat_template.jinja")).To(BeEquivalentTo("{{ messages }}"))
	})

	It("reads a GGUF file's header from the hub, and stores none of it", func(ctx SpecContext) {
		hub := newMockHub(files{"tiny-Q8_0.gguf": withTemplate, "tiny-F16.gguf": ggufWith("a", 1)})
		text := openText(ctx, repository+":Q8_0")
		Expect(text.Metadata()).To(haveTemplate)
		Expect(text.Alone).To(BeTrue())
		Expect(os.ReadDir(hub.home)).To(BeEmpty())

		_, err := checkpoint.OpenText(ctx, repository)
		Expect(err).To(beBadInput("2 GGUF models to choose from"))
	})

	It("reads the header of a file whose tensors are cut off, and says why it cannot read a broken one", func(ctx SpecContext) {
		text := openText(ctx, saved(withTemplate[:len(withTemplate)-2]))
		Expect(text.Metadata()).To(haveTemplate)
		Expect(text.Alone).To(BeFalse())
		Expect(openText(ctx, saved(withTemplate[:30])).Unreadable).To(HaveOccurred())
	})

	It("does not take a folder that lost its shards, or an empty one, for a tokenizer alone", func(ctx SpecContext) {
		Expect(openText(ctx, files{"tokenizer.json": nil}.folder()).Alone).To(BeTrue())
		Expect(openText(ctx, files{"tokenizer.json": nil, weightsName + ".index.json": nil}.folder()).Alone).To(BeFalse())
		Expect(openText(ctx, files{}.folder()).Alone).To(BeFalse())
	})
})
