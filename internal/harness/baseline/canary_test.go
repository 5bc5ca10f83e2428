package baseline

import (
	"path"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

var _ = It("knows each exported canary by its size, under any name", func() {
	files, err := canary.Files()
	Expect(err).NotTo(HaveOccurred())
	known := map[string]string{}
	for name, data := range files {
		if path.Ext(name) != ".gguf" {
			continue
		}
		opened, err := checkpoint.OpenGGUF(name, data)
		Expect(err).NotTo(HaveOccurred())
		var b Baseline
		b.Precision.Parameters = opened.Parameters()
		b.noteCanary("dense", "hybrid", "my-model")
		known[path.Base(name)] = b.Canary
	}
	Expect(known).To(Equal(map[string]string{"canary.gguf": "dense", "draft.gguf": "", "hybrid.gguf": "hybrid", "without-mtp.gguf": "hybrid"}))
})
