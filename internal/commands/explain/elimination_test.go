package explain_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/explain"
	"github.com/inferdiff/inferdiff/internal/harness/modelfiles"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// asLlamaCpp puts llama.cpp's account of itself in front of an engine.
func asLlamaCpp(target, path, template string, adapterScale float64) string {
	address, err := url.Parse(mockserver.Rewriting(target, func(r []byte) ([]byte, error) { return sjson.DeleteBytes(r, "return_token_ids") }))
	Expect(err).NotTo(HaveOccurred())
	mux := http.NewServeMux()
	for route, answer := range map[string]any{
		"/props":         map[string]any{"default_generation_settings": map[string]any{}, "model_path": path, "chat_template": template},
		"/lora-adapters": []map[string]any{{"path": "tuned.gguf", "scale": adapterScale}},
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(answer) })
	}
	forward := httputil.NewSingleHostReverseProxy(address)
	// The engine finds the first token of every prompt in its cache, where llama.cpp starts afresh.
	forward.ModifyResponse = func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		err = errors.Join(err, r.Body.Close())
		r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte("cached_tokens"), []byte("unread_tokens"))))
		return err
	}
	mux.Handle("/v1/chat/completions", forward)
	server := httptest.NewServer(mux)
	DeferCleanup(server.Close)
	return server.URL
}

var _ = Describe("The file that a server has loaded", func() {
	var original, template string
	// Of the tensor that is damaged, one value in every so many is.
	var every int64
	var tensors []checkpoint.Tensor
	edited := func(edit func(file []byte) []byte) string {
		file, err := os.ReadFile(original)
		Expect(err).NotTo(HaveOccurred())
		path := filepath.Join(GinkgoT().TempDir(), "edited.gguf")
		Expect(os.WriteFile(path, edit(file), 0o600)).To(Succeed())
		return path
	}
	// negated turns round what one layer adds, which no hypothesis does.
	negated := func(file []byte) []byte {
		for _, tensor := range tensors {
			for i := tensor.Offset + 1; tensor.Name == "blk.2.attn_output.weight" && i < tensor.End(); i += 2 * every {
				file[i] ^= 0x80
			}
		}
		return file
	}
	BeforeEach(func() {
		dir := GinkgoT().TempDir()
		every = 1
		Expect(canary.Export(dir)).To(Succeed())
		original = filepath.Join(dir, canary.GGUFPath)
		model, err := checkpoint.Open(original)
		Expect(err).NotTo(HaveOccurred())
		template, _ = model.Metadata().String("tokenizer.chat_template")
		tensors = model.Tensors()
		Expect(model.Close()).To(Succeed())
	})

	It("has the reference's tensors or others, or cannot be known", func(ctx context.Context) {
		const hash = "83a47bf3c9785cb076c5b301b9416f3e4ecead8c62a78df83fe582b2e6df1ec5"
		of := func(path string, since time.Duration) history.Relation {
			settings, err := json.Marshal(map[string]string{"model_path": path})
			Expect(err).NotTo(HaveOccurred())
			return modelfiles.Tensors(ctx, history.Target{Settings: settings}, time.Now().Add(-since), history.Reference{Path: original, Files: []history.File{{SHA256: hash}}})
		}
		Expect(of(original, 0)).To(Equal(history.SameFiles))
		Expect(of(edited(func(file []byte) []byte { return bytes.Replace(file, []byte("assistant"), []byte("Assistant"), 1) }), 0)).To(Equal(history.SameFiles))
		Expect(of("/gone/sha256-"+hash, 0)).To(Equal(history.SameFiles))
		Expect(of(edited(negated), 0)).To(Equal(history.OtherFiles))

		Expect(of(edited(negated), time.Hour)).To(BeEmpty(), "it was written after the run")
		Expect(of(edited(func(file []byte) []byte { return append(file, 0) }), 0)).To(BeEmpty())
		Expect(of(edited(func(file []byte) []byte { return make([]byte, len(file)) }), 0)).To(BeEmpty())
		Expect(of("/gone/sha256-0"+hash[1:], 0)).To(BeEmpty())
		Expect(of(filepath.Dir(original), 0)).To(BeEmpty())
	})

	DescribeTable("tells, of logprobs that no hypothesis accounts for,", Label("nightly"), func(ctx context.Context, named, addedToTemplate string, adapterScale float64, stage oracles.Stage) {
		other := edited(negated)
		path := map[string]string{"original": original, "other": other}[named]
		target := asLlamaCpp(start(ctx, engine.Options{Weights: other}), path, template+addedToTemplate, adapterScale)
		cause := causeWith(ctx, start(ctx, engine.Options{Weights: original}), target, "fidelity/short")
		Expect(cause).To(And(HaveField("Stage", stage), HaveField("Confirmed", false)), "%+v", cause)
	},
		Entry("the weights, if it is another", "other", "", 0.0, oracles.Weights),
		Entry("the weights, if it is the same with an adapter", "original", "", 1.0, oracles.Weights),
		Entry("the forward pass, if it is the same", "original", "", 0.0, oracles.ForwardPass),
		Entry("nothing, if it is the same with another template", "original", "user", 0.0, explain.Unknown),
		Entry("nothing, if the server names none", "", "", 0.0, explain.Unknown),
	)

	It("does not clear the cache of an error that rounding comes near", Label("nightly"), func(ctx context.Context) {
		every = 5
		target := asLlamaCpp(start(ctx, engine.Options{Weights: edited(negated)}), original, template, 0)
		Expect(causeWith(ctx, start(ctx, engine.Options{Weights: original}), target, "fidelity/short").Candidates).To(ConsistOf("forward pass", "cache"))
	})

	It("leaves a 4-bit cache its name", Label("nightly"), func(ctx context.Context) {
		target := asLlamaCpp(start(ctx, engine.Options{Weights: original, KV: "q4_0"}), original, template, 0)
		Expect(causeWith(ctx, start(ctx, engine.Options{Weights: original}), target, "fidelity/short").Stage).To(Equal(oracles.Cache))
	})

	It("is not blamed for logits that are not numbers, if the reference computes with it", func(ctx context.Context) {
		reference, broken := start(ctx, engine.Options{Weights: original}), start(ctx, engine.Options{Fault: "nan-weights"})
		Expect(causeWith(ctx, reference, asLlamaCpp(broken, original, template, 0), "corrupted-weights/short").Stage).To(Equal(explain.Unknown))
		Expect(causeWith(ctx, reference, asLlamaCpp(broken, edited(negated), template, 0), "corrupted-weights/short").Stage).To(Equal(oracles.Weights))
	})

	It("has its RoPE base found, however far off that is", func(ctx context.Context) {
		other := edited(func(file []byte) []byte {
			const key, typeBytes = "rope.freq_base", 4
			copy(file[bytes.Index(file, []byte(key))+len(key)+typeBytes:], binary.LittleEndian.AppendUint32(nil, math.Float32bits(30)))
			return file
		})
		Expect(causeOn(ctx, start(ctx, engine.Options{Weights: other}), "fidelity/short")).To(And(HaveField("Stage", oracles.ForwardPass), HaveField("Reason", MatchRegexp(`RoPE base [23]\d\b`))))
	})
})
