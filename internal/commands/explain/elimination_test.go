package explain_test

import (
	"bytes"
	"cmp"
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
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/explain"
	"github.com/inferdiff/inferdiff/internal/harness/baseline"
	"github.com/inferdiff/inferdiff/internal/harness/modelfiles"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/runner"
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
	rebased := func(file []byte) []byte {
		const key, typeBytes = "rope.freq_base", 4
		copy(file[bytes.Index(file, []byte(key))+len(key)+typeBytes:], binary.LittleEndian.AppendUint32(nil, math.Float32bits(30)))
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

	DescribeTable("does not make the forward pass the cause of wrong recurrent state:", Label("nightly"), func(ctx context.Context, fault, filter string) {
		hybrid := filepath.Join(strings.TrimSuffix(original, canary.GGUFPath), canary.HybridGGUFPath)
		model, err := checkpoint.Open(hybrid)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(model.Close)
		template, _ = model.Metadata().String("tokenizer.chat_template")
		target := asLlamaCpp(start(ctx, engine.Options{Weights: hybrid, Fault: fault}), hybrid, template, 0)
		cause := causeWith(ctx, start(ctx, engine.Options{Weights: hybrid}), target, filter)
		Expect(cause).To(Or(HaveField("Stage", oracles.Cache), HaveField("Candidates", ContainElement("cache"))), "%+v", cause)
	}, EntryDescription("%[1]s"), Entry(nil, "state-not-rolled-back", "spec-rollback"), Entry(nil, "state-inherited", "state-slots"))

	It("leaves a 4-bit cache its name", Label("nightly"), func(ctx context.Context) {
		target := asLlamaCpp(start(ctx, engine.Options{Weights: original, KV: "q4_0"}), original, template, 0)
		Expect(causeWith(ctx, start(ctx, engine.Options{Weights: original}), target, "fidelity/short").Stage).To(Equal(oracles.Cache))
	})

	It("is not blamed for logits that are not numbers, if the reference computes with it", func(ctx context.Context) {
		reference, broken := start(ctx, engine.Options{Weights: original}), start(ctx, engine.Options{Fault: "nan-weights"})
		Expect(causeWith(ctx, reference, asLlamaCpp(broken, original, template, 0), "corrupted-weights/short").Stage).To(Equal(explain.Unknown))
		Expect(causeWith(ctx, reference, asLlamaCpp(broken, edited(negated), template, 0), "corrupted-weights/short").Stage).To(Equal(oracles.Weights))
	})

	Describe("and that of a reference server", func() {
		const short = "fidelity/short"
		serving := func(ctx context.Context, path string, options engine.Options) string {
			options.Weights = cmp.Or(options.Weights, path)
			return asLlamaCpp(start(ctx, options), path, template, 0)
		}
		against := func(url string) runner.Options { return runner.Options{ReferenceServer: &runner.Target{URL: url}} }
		saved := func(ctx context.Context, url string) runner.Options {
			dir := GinkgoT().TempDir()
			run, path := filepath.Join(dir, "run"), filepath.Join(dir, "baseline")
			Expect(runner.Run(ctx, runner.Options{Targets: []runner.Target{{URL: url}}, Cases: selected(short), Seed: 1, Dir: run, Record: true})).Error().NotTo(HaveOccurred())
			recorded, err := baseline.Open(run)
			Expect(err).NotTo(HaveOccurred())
			Expect(recorded.Save(path, oracles.Pass)).To(Succeed())
			Expect(os.ReadFile(path)).NotTo(ContainSubstring(filepath.Dir(original)))
			recorded, err = baseline.Open(path)
			Expect(err).NotTo(HaveOccurred())
			return runner.Options{Baseline: recorded}
		}

		It("stands in for the weights, unless the reference does not compute as it says", Label("nightly"), func(ctx context.Context) {
			target := serving(ctx, original, engine.Options{Weights: edited(rebased)})
			Expect(causeAgainst(ctx, against(serving(ctx, original, engine.Options{})), target, short).Reason).To(ContainSubstring("RoPE base"))
			// The file would put the blame on a RoPE base that both servers have.
			damaged := serving(ctx, original, engine.Options{Weights: edited(func(file []byte) []byte { return negated(rebased(file)) })})
			Expect(causeAgainst(ctx, against(target), damaged, short).Tried).To(BeZero())
		})

		It("is known to a baseline by its content", Label("nightly"), func(ctx context.Context) {
			recorded := saved(ctx, serving(ctx, original, engine.Options{}))
			copied := edited(func(file []byte) []byte { return file })
			Expect(causeAgainst(ctx, recorded, serving(ctx, copied, engine.Options{Weights: edited(rebased)}), short).Reason).To(ContainSubstring("RoPE base"))
			damaged := start(ctx, engine.Options{Weights: edited(negated)})
			Expect(causeAgainst(ctx, recorded, asLlamaCpp(damaged, edited(negated), template, 0), short).Stage).To(Equal(oracles.Weights))
			Expect(causeAgainst(ctx, recorded, asLlamaCpp(damaged, "/gone.gguf", template, 0), short).Stage).To(Equal(explain.Unknown))
		})

		It("is found by its hash, as the target's file or beside it", func(ctx context.Context) {
			naming := func(path string) history.Target {
				settings, err := json.Marshal(map[string]string{"id": path})
				Expect(err).NotTo(HaveOccurred())
				return history.Target{Settings: settings}
			}
			file := modelfiles.Portable(modelfiles.Loaded(naming(original), time.Now()).GGUF)
			find := func(served string) []any {
				path, replaced := modelfiles.Find(ctx, file, naming(served), time.Now())
				return []any{path, replaced}
			}
			copied, other, beside := edited(func(file []byte) []byte { return file }), edited(negated), original+".other"
			Expect(find(copied)).To(HaveExactElements(copied, false))
			Expect(find(other)).To(HaveExactElements("", true))
			Expect(os.Rename(other, beside)).To(Succeed())
			Expect(find(beside)).To(HaveExactElements(original, true))
			Expect(find(other)).To(HaveExactElements("", false))
			Expect(modelfiles.Loaded(naming(original), time.Now().Add(-time.Hour)).GGUF).To(BeZero(), "it was written after the run")
		})

		It("tells a template from a tokenizer, if one of them shows another", func(ctx context.Context) {
			reference := against(asLlamaCpp(start(ctx, engine.Options{}), "", template, 0))
			miscounting := mockserver.Rewriting(start(ctx, engine.Options{}), func(r []byte) ([]byte, error) {
				return sjson.SetBytes(r, "messages.0.content", strings.ReplaceAll(gjson.GetBytes(r, "messages.0.content").Str, " ", "  "))
			})
			Expect(causeAgainst(ctx, reference, asLlamaCpp(miscounting, "", template+"user", 0), "prompt/turns").Stage).To(Equal(oracles.Template))
			Expect(causeAgainst(ctx, reference, asLlamaCpp(miscounting, "", template, 0), "prompt/turns").Stage).NotTo(Equal(oracles.Template))
		})
	})

	It("is blamed for a reply of a few tokens, which some setting would fit by chance", func(ctx context.Context) {
		// Converters must interleave the halves of each head for some architectures, and not for this one.
		other := edited(func(file []byte) []byte {
			const rowBytes, headRows = 2 * 128, 64
			for _, tensor := range tensors {
				rows := bytes.Clone(file[tensor.Offset:tensor.End()])
				for to := 0; strings.HasSuffix(tensor.Name, "attn_q.weight") && to*rowBytes < len(rows); to++ {
					from := to - to%headRows + to%headRows/2 + to%2*headRows/2
					copy(file[int(tensor.Offset)+to*rowBytes:], rows[from*rowBytes:][:rowBytes])
				}
			}
			return file
		})
		target := asLlamaCpp(start(ctx, engine.Options{Weights: other}), other, template, 0)
		Expect(causeWith(ctx, start(ctx, engine.Options{Weights: original}), target, "fidelity/short").Stage).To(Equal(oracles.Weights))
	})

	It("has its RoPE base found, however far off that is", func(ctx context.Context) {
		other := edited(rebased)
		Expect(causeOn(ctx, start(ctx, engine.Options{Weights: other}), "fidelity/short")).To(And(HaveField("Stage", oracles.ForwardPass), HaveField("Reason", MatchRegexp(`RoPE base [23]\d\b`))))
	})
})
