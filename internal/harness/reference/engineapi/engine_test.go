package engineapi

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

func TestReference(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Reference")
}

// 你 is E4 BD A0 and 🦄 is F0 9F A6 84. As in small vocabularies, neither is a token.
var pieces = []string{
	"<|endoftext|>", "<|im_end|>", "<think>", "</think>", "Hi", "H", "i", "!", " ", "\n", "\n\n", " there", "é",
	"\xe4\xbd", "\xa0", " \xf0\x9f", "\xa6", "\x84", "<",
}

func idOf(piece string) int32 { return int32(slices.Index(pieces, piece)) }

// scriptedEngine tokenizes by longest match, and gives each token minus its id as its logprob.
func scriptedEngine(ctx context.Context) *Engine {
	var tokens [][]byte
	for _, piece := range pieces {
		tokens = append(tokens, []byte(piece))
	}
	type object = map[string]any
	score := func(id int32) scoredToken {
		return scoredToken{ID: id, Logprob: -float32(id), Control: new(float32(-1))}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var input struct {
			scoreRequest
			Text string
			Fail int
		}
		_ = json.NewDecoder(r.Body).Decode(&input) // The routes that are got have no body.
		var output any
		switch strings.TrimPrefix(r.URL.Path, "/inferdiff/") {
		case "model":
			output = object{"quantized": true, "chat": true, "stop_tokens": []int{1, 0}, "markers": pieces[:4]}
		case "vocabulary":
			output = object{"tokens": tokens, "control": []int{0, 1}}
		case "tokenize":
			output = object{"tokens": newVocabulary(tokens, nil).cover([]byte(input.Text))}
		case "render":
			if output = (object{"text": "prompt", "tokens": []int{4, 4, 4}}); input.Fail != 0 {
				w.WriteHeader(input.Fail)
				output = object{"error": object{"message": "the cause"}}
			}
		case "score":
			var positions []object
			for i, id := range input.Tokens {
				var watch []scoredToken
				for _, watched := range input.Watch[i] {
					watch = append(watch, score(watched))
				}
				positions = append(positions, object{"token": score(id), "top": []scoredToken{score(4)}, "watch": watch})
			}
			output = object{"positions": positions}
		}
		_ = json.NewEncoder(w).Encode(output) // A failure shows in the spec.
	}))
	DeferCleanup(server.Close)
	engine, err := Connect(ctx, server.URL, "")
	Expect(err).NotTo(HaveOccurred())
	return engine
}

// named is a llama.cpp entry: the text that was released, under the id of the last token.
func named(text, last string) wire.TokenLogprob {
	return wire.TokenLogprob{Candidate: wire.Candidate{ID: idOf(last), HasID: true, Bytes: []byte(text), Logprob: -1}}
}

// spelled are Ollama's entries, which have no ids.
func spelled(texts ...string) []wire.TokenLogprob {
	var entries []wire.TokenLogprob
	for _, text := range texts {
		entries = append(entries, wire.TokenLogprob{Candidate: wire.Candidate{Bytes: []byte(text), Logprob: -1}})
	}
	return entries
}

var _ = Describe("Replay", func() {
	replay := func(ctx context.Context, request string, reply wire.Reply) (*history.Replay, error) {
		if reply.FinishReason == "" {
			reply.FinishReason = "length"
		}
		sample := &history.Sample{Exchange: history.Exchange{Number: 1, Request: []byte(request)}, Asked: history.ReadRequest([]byte(request)), Reply: reply}
		return scriptedEngine(ctx).Replay(ctx, sample, Variation{})
	}
	// tokensOf writes the tokens between bars, with ? after each guess.
	tokensOf := func(replay *history.Replay) string {
		var tokens []string
		for _, position := range replay.Positions {
			tokens = append(tokens, string(position.Emitted.Bytes)+map[bool]string{true: "?"}[position.Guessed])
		}
		return strings.Join(tokens, "¦")
	}

	DescribeTable("recovers the target's tokens",
		func(ctx context.Context, reply wire.Reply, source history.Source, tokens string) {
			result, err := replay(ctx, `{"max_tokens":40}`, reply)
			Expect(err).NotTo(HaveOccurred())
			Expect(tokensOf(result)).To(Equal(tokens))
			Expect(result.Source).To(Equal(source))
		},
		Entry("from ids, however they spell the text",
			wire.Reply{Content: "Hi!", FinishReason: "stop", TokenIDs: []int32{5, 6, 7, 1}}, history.FromIDs, "H¦i¦!¦<|im_end|>"),
		Entry("not from ids that spell something else",
			wire.Reply{Content: "Hi!", TokenIDs: []int32{11, 12}}, history.FromText, "Hi?¦!?"),
		Entry("not from ids outside the vocabulary",
			wire.Reply{Content: "Hi!", TokenIDs: []int32{4, 7000}}, history.FromText, "Hi?¦!?"),
		Entry("from entries that fold a split character into its last token",
			wire.Reply{Content: "你!", FinishReason: "stop", Logprobs: []wire.TokenLogprob{named("你", "\xa0"), named("!", "!"), named("", "<|im_end|>")}},
			history.FromLogprobs, "\xe4\xbd?¦\xa0¦!¦<|im_end|>"),
		Entry("from entries whose text was held back",
			wire.Reply{Content: "Hi! there", Logprobs: []wire.TokenLogprob{named("Hi", "Hi"), named("", "!"), named("! there", " there")}},
			history.FromLogprobs, "Hi¦!¦ there"),
		Entry("from the bytes of entries whose ids are another vocabulary's",
			wire.Reply{Content: "Hi!", Logprobs: []wire.TokenLogprob{named("Hi", "é"), named("!", " there")}}, history.FromLogprobs, "Hi¦!"),
		Entry("from entries that spell split characters as U+FFFD",
			wire.Reply{Content: "你 🦄 é", Logprobs: spelled("\uFFFD\uFFFD", "\uFFFD", " \uFFFD\uFFFD", "\uFFFD", "\uFFFD", " ", "é")},
			history.FromLogprobs, "\xe4\xbd?¦\xa0?¦ \xf0\x9f?¦\xa6?¦\x84?¦ ¦é"),
		Entry("from such entries when the cap cut the last character",
			wire.Reply{Content: "H你i", Logprobs: spelled("H", "\uFFFD\uFFFD", "\uFFFD", "i", " \uFFFD\uFFFD")},
			history.FromLogprobs, "H¦\xe4\xbd?¦\xa0?¦i"),
		Entry("from entries with white space that the text has lost",
			wire.Reply{Content: "Hi", Logprobs: spelled("\n", "H", "i", " ")}, history.FromLogprobs, "\n¦H¦i¦ "),
		Entry("not from entries with gaps, as a drafter leaves in a stream",
			wire.Reply{Content: "Hi there!", Logprobs: spelled("Hi", "!")}, history.FromText, "Hi?¦ there?¦!?"),
		Entry("from text, less a last broken character",
			wire.Reply{Content: "Hi\uFFFD"}, history.FromText, "Hi?"),
		Entry("from text, with the reasoning put back in its tags",
			wire.Reply{Reasoning: "Hi\n", Content: "!"}, history.FromText, "<think>?¦\n?¦Hi?¦\n?¦</think>?¦\n\n?¦!?"),
		Entry("from entries that leave out the tags around the reasoning",
			wire.Reply{Reasoning: "Hi\n", Content: "!", Logprobs: spelled("H", "i", "\n", "!")}, history.FromLogprobs, "<think>?¦\n?¦H¦i¦\n¦</think>?¦\n\n?¦!"),
		Entry("the same, with a last token that a stop string cut",
			wire.Reply{Reasoning: "Hi\n", Content: "! the", Logprobs: spelled("Hi", "\n", "!", " there")}, history.FromLogprobs, "<think>?¦\n?¦Hi¦\n¦</think>?¦\n\n?¦!¦ there"),
		Entry("from reasoning that the cap ended",
			wire.Reply{Reasoning: "Hi"}, history.FromText, "<think>?¦\n?¦Hi?"),
		Entry("with the likeliest stop token for an end that the server does not name",
			wire.Reply{Content: "Hi", FinishReason: "stop"}, history.FromText, "Hi?¦<|endoftext|>"),
		Entry("with no end when the server says stop at the cap",
			wire.Reply{Content: "Hi", FinishReason: "stop", Usage: &wire.Usage{CompletionTokens: 40}}, history.FromText, "Hi?"),
	)

	DescribeTable("notices text that is not what the server's own tokens spell",
		func(ctx context.Context, tokens string, reply wire.Reply, garbled bool) {
			for _, piece := range strings.Split(tokens, "¦") {
				reply.TokenIDs = append(reply.TokenIDs, idOf(piece))
			}
			Expect(replay(ctx, `{}`, reply)).To(And(HaveField("Source", history.FromIDs), HaveField("Garbled", garbled)))
		},
		Entry("trimmed ends", "\n¦Hi¦ there¦ ¦<|im_end|>", wire.Reply{Content: "Hi there"}, false),
		Entry("a lost space", "Hi¦ there", wire.Reply{Content: "Hithere"}, true),
		Entry("a character cut by the cap", "Hi¦\xe4\xbd", wire.Reply{Content: "Hi\uFFFD"}, false),
		Entry("a lost last token", "Hi¦ there", wire.Reply{Content: "Hi"}, true),
		Entry("the start of a marker held back", "Hi¦ ¦<", wire.Reply{Content: "Hi"}, false),
		Entry("no text at all", "Hi", wire.Reply{}, true),
		Entry("reasoning in its field", "<think>¦\n¦Hi¦\n¦</think>¦\n\n¦!", wire.Reply{Reasoning: "Hi", Content: "!"}, false),
		Entry("reasoning kept secret", "<think>¦Hi¦</think>¦!", wire.Reply{Content: "!"}, false),
		Entry("an answer lost after the reasoning", "<think>¦Hi¦</think>¦!", wire.Reply{Reasoning: "Hi"}, true),
	)

	It("adds no end when a stop string may have ended the reply", func(ctx context.Context) {
		result, err := replay(ctx, `{"stop":"!"}`, wire.Reply{Content: "Hi", FinishReason: "stop"})
		Expect(err).NotTo(HaveOccurred())
		Expect(tokensOf(result)).To(Equal("Hi?"))
	})

	It("calls entries complete only when the usage counts as many tokens", func(ctx context.Context) {
		for count, complete := range map[int]bool{3: true, 4: false} {
			reply := wire.Reply{Content: "Hi!", FinishReason: "stop", Logprobs: spelled("Hi", "!"), Usage: &wire.Usage{CompletionTokens: count}}
			Expect(replay(ctx, `{}`, reply)).To(HaveField("Complete", complete))
		}
	})

	DescribeTable("keeps the target's logprobs that say something of the model",
		func(ctx context.Context, top map[string]float64, kept ...float32) {
			entries := spelled("Hi")
			for _, text := range []string{"Hi", "H", "\uFFFD", "!"} {
				if logprob, listed := top[text]; listed {
					entries[0].Top = append(entries[0].Top, wire.Candidate{Bytes: []byte(text), Logprob: logprob})
				}
			}
			result, err := replay(ctx, `{}`, wire.Reply{Content: "Hi", Logprobs: entries})
			Expect(err).NotTo(HaveOccurred())
			Expect(result.Positions[0].Claims).To(HaveLen(len(kept)))
			for i, claim := range result.Positions[0].Claims {
				Expect(claim.Claimed).To(Equal(kept[i]))
			}
		},
		Entry("real ones", map[string]float64{"Hi": -0.5, "H": -2}, float32(-0.5), float32(-2)),
		Entry("not unknown or masked tokens", map[string]float64{"Hi": -0.5, "\uFFFD": -2, "!": math.Inf(-1)}, float32(-0.5)),
		Entry("not NaN", map[string]float64{"Hi": math.NaN(), "H": math.NaN()}),
		Entry("not values taken after a temperature of 0", map[string]float64{"Hi": 0, "H": -9999}),
	)

	DescribeTable("says why it cannot replay",
		func(ctx context.Context, request string, reply wire.Reply, problem string) {
			Expect(replay(ctx, request, reply)).To(HaveField("Problem", ContainSubstring(problem)))
		},
		Entry(nil, `{}`, wire.Reply{}, "shows no token"),
		Entry(nil, `{}`, wire.Reply{Content: "Hi", ToolCalls: []wire.ToolCall{{Name: "grep"}}}, "tool calls"),
		Entry(nil, `{"fail":400}`, wire.Reply{Content: "Hi"}, "the cause"),
	)

	It("does not take a breakdown of the reference for a refusal", func(ctx context.Context) {
		_, err := replay(ctx, `{"fail":500}`, wire.Reply{Content: "Hi"})
		Expect(err).To(MatchError("the reference failed: the cause"))
		Expect(errors.As(err, new(*Refusal))).To(BeFalse())
	})
})

var _ = DescribeTable("The control", func(ctx context.Context, model map[string]bool, asked, want string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(model) // A failure shows in the spec.
	}))
	DeferCleanup(server.Close)
	Expect(Connect(ctx, server.URL, asked)).To(HaveField("Description.Control", want))
},
	Entry("is bf16 for weights that leave activations alone", map[string]bool{}, "", "bf16"),
	Entry("is int8 for a quantized GGUF file", map[string]bool{"quantized": true}, "", "int8"),
	Entry("quantizes activations if the checkpoint does", map[string]bool{"quantizes_activations": true}, "", "activations"),
	Entry("is the one that was asked for", map[string]bool{"quantizes_activations": true}, "bf16", "bf16"))
