package e2e_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	engine "github.com/inferdiff/inferdiff/reference-engine"
)

var _ = DescribeTable("llama.cpp says what a puppet's script says", func(ctx context.Context, lines int, flags ...string) {
	post := func(url string, body map[string]any) gjson.Result {
		text, err := json.Marshal(body)
		Expect(err).NotTo(HaveOccurred())
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(text))
		Expect(err).NotTo(HaveOccurred())
		response, err := http.DefaultClient.Do(request)
		Expect(err).NotTo(HaveOccurred())
		defer func() { _ = response.Body.Close() }()
		text, err = io.ReadAll(response.Body)
		Expect(response.StatusCode, err).To(Equal(http.StatusOK), string(text))
		return gjson.ParseBytes(text)
	}
	folder := GinkgoT().TempDir()
	Expect(execute(ctx, program, "puppet", "canary", folder).Code).To(Equal(0))
	reference, err := engine.Start(ctx, engine.Options{Weights: folder, Threads: 1})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(reference.Close)
	target := started(servers.Llama{
		Program: testassets.Need("llama/bin/llama-server"), Weights: filepath.Join(folder, "puppet.gguf"),
		ContextLength: 16384, Flags: append(flags, "--jinja", "--parallel", "1"),
	}.Start(ctx)).URL()

	chat := func(content string) map[string]any {
		return map[string]any{"messages": []any{map[string]string{"role": "user", "content": content}}}
	}
	var reply strings.Builder
	for line := range lines {
		fmt.Fprintf(&reply, "%03d:\té 🦄\n", line)
	}
	reply.WriteString("end")
	script := post(reference.URL()+"/inferdiff/script", map[string]any{"request": chat(""), "reply": reply.String()})
	said := post(target+"/v1/chat/completions", chat(script.Get("script").Str))
	Expect(said.Get("choices.0.message.content").Str).To(Equal(reply.String()))
	Expect(said.Get("usage.completion_tokens").Int()).To(And(Equal(script.Get("tokens.#").Int()+1), BeNumerically(">", 12*lines)))
	Expect(post(target+"/v1/chat/completions", chat("Hi")).Get("usage.completion_tokens").Int()).To(BeEquivalentTo(1))
},
	Entry("of a few lines", 3),
	Entry("under speculation", 15, "--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "3", "--spec-ngram-simple-size-m", "8"),
	// This build's flash attention is slow on the CPU.
	Entry("of over 4,000 tokens", Label("nightly"), 340, "--flash-attn", "off"),
)
