package engine_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/integrity"
)

var _ = Describe("The embedded canary", func() {
	It("is served under its name, even beside a folder of that name", func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		Expect(os.Rename(newTinyModel().write(), canary.Name)).To(Succeed())
		server := start(engine.Options{Weights: canary.Name})
		Expect(ask(server, "/inferdiff/model", nil).Get("[path,architecture,tools,reasoning]").Raw).To(MatchJSON(`["canary", "qwen3", true, true]`))
		Expect(ask(server, "/v1/models", nil).Get("data.0.id").Str).To(Equal(canary.Name))
		Expect(ask(start(engine.Options{Weights: "./canary"}), "/inferdiff/model", nil).Get("architecture").Str).To(Equal("llama"))
	})

	It("is inspected like a folder on disk", func(ctx context.Context) {
		weights, err := fs.ReadFile(canary.Model(), "model.safetensors")
		Expect(err).NotTo(HaveOccurred())
		Expect(integrity.Inspect(ctx, canary.Name, integrity.InspectOptions{})).To(And(
			HaveField("Findings", BeEmpty()),
			HaveField("Files", ConsistOf(HaveField("SHA256", fmt.Sprintf("%x", sha256.Sum256(weights))))),
		))
	})

	DescribeTable("gives the same bits when exported", func(name, exported string) {
		folder := GinkgoT().TempDir()
		Expect(canary.Export(folder)).To(Succeed())
		reply := func(weights string) string {
			return greedyChat(start(engine.Options{Weights: weights}), "It's 2+2,\n é😀?", 12).Get("[prompt_token_ids,choices]").Raw
		}
		Expect(reply(filepath.Join(folder, exported))).To(Equal(reply(name)))
	},
		Entry("as a folder", canary.Name, "."),
		Entry("as GGUF", canary.Name, canary.GGUFPath),
		Entry("as the draft's folder", canary.DraftName, "draft"),
		Entry("as the draft's GGUF", canary.DraftName, canary.DraftGGUFPath),
	)
})
