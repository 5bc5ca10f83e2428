package matchers_test

import (
	"context"
	"math"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	openai "github.com/sashabaranov/go-openai"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles/matchers"
)

func TestMatchers(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Matchers")
}

var request = openai.ChatCompletionRequest{
	Messages: []openai.ChatCompletionMessage{{Role: "user", Content: "What is 2+2?"}}, Temperature: math.SmallestNonzeroFloat32,
}

func saying(text string) *openai.Client {
	config := openai.DefaultConfig("")
	config.BaseURL = mockserver.Start(mockserver.Script{Streams: true, Say: func(string) string { return text }}).URL + "/v1"
	return openai.NewClientWithConfig(config)
}

func whole(ctx context.Context, text string) any {
	reply, err := saying(text).CreateChatCompletion(ctx, request)
	Expect(err).NotTo(HaveOccurred())
	return reply
}

func stream(ctx context.Context, text string) any {
	opened, err := saying(text).CreateChatCompletionStream(ctx, request)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(opened.Close)
	return opened
}

func chunks(ctx context.Context, text string) any {
	chunk, err := stream(ctx, text).(*openai.ChatCompletionStream).Recv()
	Expect(err).NotTo(HaveOccurred())
	return []openai.ChatCompletionStreamResponse{chunk}
}

var _ = DescribeTable("a reply is judged", func(ctx context.Context, reply func(context.Context, string) any) {
	Expect(reply(ctx, "It is four.")).To(matchers.BeSoundReplyTo(request))
	Expect(reply(ctx, "It is four.<|im_end|>")).NotTo(matchers.BeSoundReplyTo(request))
	Expect(reply(ctx, strings.Repeat("!", 200))).NotTo(matchers.BeSoundReplyTo(request))
	Expect(reply(ctx, "It is Four.")).To(matchers.Answer(request, "four"))
	Expect(reply(ctx, "It is five.")).NotTo(matchers.Answer(request, "four"))
}, Entry("whole", whole), Entry("as a stream", stream), Entry("as chunks", chunks))

var _ = Describe("a matcher", func() {
	It("says which check failed, and keeps the server's text harmless", func(ctx context.Context) {
		failure := InterceptGomegaFailure(func() { Expect(whole(ctx, "\x1b[2J<|im_end|>")).To(matchers.BeSoundReplyTo(request)) })
		Expect(failure).To(MatchError(And(ContainSubstring("fail no-leak"), ContainSubstring("<|im_end|>"), Not(ContainSubstring("\x1b")))))
	})

	It("compares the replies to repeats", func(ctx context.Context) {
		Expect([]any{whole(ctx, "Four."), stream(ctx, "Four.")}).To(matchers.PassChecks(request, "same-streamed", "deterministic"))
		Expect([]any{whole(ctx, "Four."), stream(ctx, "Four.<|im_end|>")}).NotTo(matchers.PassChecks(request, "same-streamed"))
		Expect(matchers.PassChecks(request, "same-streamed").Match([]any{whole(ctx, "It is four."), stream(ctx, "It is")})).Error().To(MatchError(ContainSubstring("near tie")))
	})

	It("compares calls by their meaning", func() {
		offering := request
		offering.Tools = []openai.Tool{{Type: "function", Function: &openai.FunctionDefinition{Name: "add"}}}
		call := func(arguments string) openai.FunctionCall {
			return openai.FunctionCall{Name: "add", Arguments: arguments}
		}
		reply := openai.ChatCompletionResponse{Choices: []openai.ChatCompletionChoice{{FinishReason: "tool_calls", Message: openai.ChatCompletionMessage{
			Role: "assistant", ToolCalls: []openai.ToolCall{{ID: "1", Type: "function", Function: call(`{"a":2,"b":3}`)}},
		}}}}
		Expect(reply).To(matchers.MakeCalls(offering, call(`{"b": 3, "a": 2}`)))
		Expect(reply).NotTo(matchers.MakeCalls(offering, call(`{"a": 2, "b": 4}`)))
		Expect(reply).NotTo(matchers.MakeCalls(offering))
	})

	It("is an error, and so neither a match nor its opposite, where nothing is settled", func(ctx context.Context) {
		read := stream(ctx, "Four.")
		Expect(read).To(matchers.BeSoundReplyTo(request))
		Expect(matchers.BeSoundReplyTo(request).Match(read)).Error().To(MatchError(ContainSubstring("only once")))
		Expect(matchers.PassChecks(request, "fidelity").Match(whole(ctx, "Four."))).Error().To(MatchError(ContainSubstring("settle nothing")))
		Expect(matchers.PassChecks(request, "no-leaks").Match(whole(ctx, "Four."))).Error().To(MatchError(ContainSubstring("no-leak")))
		Expect(matchers.BeSoundReplyTo(request).Match([]any{})).Error().To(MatchError(ContainSubstring("settle nothing")))
		Expect(matchers.BeSoundReplyTo(request).Match("Four.")).Error().To(MatchError(ContainSubstring("got string")))
	})
})
