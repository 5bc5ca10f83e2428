package model_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/convert"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// writeWideModel writes one whose output layer is half the size of a layer, as the published ones' can be.
func writeWideModel() string {
	GinkgoHelper()
	const vocabulary, width, feedForward = 8192, 256, 2048
	source, err := checkpoint.Open(canary.Name)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(source.Close)
	tokens, err := tokenizer.ReadPortable(source)
	Expect(err).NotTo(HaveOccurred())
	wide := convert.Synthetic{Architecture: "llama", Tokenizer: tokens, VocabSize: vocabulary, Settings: map[string]any{
		"block_count": 1, "context_length": 512, "embedding_length": width, "feed_forward_length": feedForward,
		"attention.head_count": 8, "attention.head_count_kv": 1, "attention.layer_norm_rms_epsilon": float32(1e-6),
	}}
	for name, shape := range map[string][]int{
		"token_embd": {vocabulary, width}, "output_norm": {width}, "blk.0.attn_norm": {width}, "blk.0.ffn_norm": {width},
		"blk.0.attn_q": {width, width}, "blk.0.attn_k": {width / 8, width}, "blk.0.attn_v": {width / 8, width}, "blk.0.attn_output": {width, width},
		"blk.0.ffn_gate": {feedForward, width}, "blk.0.ffn_up": {feedForward, width}, "blk.0.ffn_down": {width, feedForward},
	} {
		wide.Tensors = append(wide.Tensors, convert.SyntheticTensor{Name: name + ".weight", Shape: shape, Value: float32(2 - len(shape))})
	}
	var file bytes.Buffer
	Expect(wide.Write(&file)).To(Succeed())
	path := filepath.Join(GinkgoT().TempDir(), "wide.gguf")
	Expect(os.WriteFile(path, file.Bytes(), 0o600)).To(Succeed())
	return path
}

var _ = Describe("Layer by layer, a model", func() {
	It("runs with any memory above the least that it needs", func() {
		path := writeWideModel()
		var enough []int64
		for room := int64(1 << 20); room < 8<<20; room += room / 8 {
			if _, _, err := tryLoadLayered(path, room, 0); err == nil {
				enough = append(enough, room)
			} else {
				Expect(enough).To(BeEmpty(), "%v", err)
			}
		}
		Expect(enough).NotTo(BeEmpty())
	})

	It("divides a sweep whose memory is taken meanwhile, down to one job", func(ctx context.Context) {
		const weights = "llama/safetensors"
		l, backend := loadLayered(weights, 0)
		backend.shortages = 2
		expectSameBits(swept(l, branching(), model.Mode{}), inMemory(weights, branching(), model.Mode{}))

		backend.shortages = 1000
		jobs, _ := jobsFor(branching(), model.Mode{})
		Expect(l.Run(ctx, jobs, nil)).Error().To(MatchError(model.ErrBackend))
	})

	It("refuses too little memory", func() {
		_, _, err := tryLoadLayered(tinymodels.Path("llama/safetensors"), 20<<10, 0)
		Expect(err).To(And(MatchError(model.ErrBackend), MatchError(ContainSubstring("20 KiB of memory is too little"))))
	})
})
