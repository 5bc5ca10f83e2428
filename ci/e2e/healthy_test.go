package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

var _ = Describe("A healthy llama.cpp", func() {
	var folder, weights string
	BeforeEach(func(ctx context.Context) {
		folder = exportedCanary(ctx)
		weights = filepath.Join(folder, "canary.gguf")
	})
	// unnamed starts a server that does not say what it loaded.
	unnamed := func(ctx context.Context, weights string, flags ...string) string {
		server := started(servers.Llama{Program: testassets.Need("llama/bin/llama-server"), Weights: weights, Flags: flags}.Start(ctx))
		return mockserver.Rewriting(server.URL(), func(request []byte) ([]byte, error) { return request, nil })
	}
	fidelity := func(ctx context.Context, url string, flags ...string) outcome {
		return run(ctx, url, append([]string{"--filter", "fidelity/short", "--weights", "canary", "--threads", "1"}, flags...)...)
	}

	It("on a 4-bit copy of the weights is told what to declare, and then passes unless it is broken", func(ctx context.Context) {
		rounded := filepath.Join(folder, "q4_0.gguf")
		Expect(execute(ctx, testassets.Need("llama/bin/llama-quantize"), "--allow-requantize", weights, rounded, "Q4_0", "1").Code).To(Equal(0))
		url := unnamed(ctx, rounded)
		fidelity(ctx, url).expectFailure("fidelity", "--declare quantization=int4")
		fidelity(ctx, url, "--declare", "quantization=int4").expectPass()
		fidelity(ctx, unnamed(ctx, rounded, "--repeat-penalty", "1.5"), "--declare", "quantization=int4", "--declare", "unsupported=repeat_penalty").expectFailure("fidelity", "stray")
	})

	It("passes with a default penalty that a request can turn off", func(ctx context.Context) {
		fidelity(ctx, unnamed(ctx, weights, "--repeat-penalty", "1.5")).expectPass()
	})

	It("passes with a dated template on the other side of the date line", func(ctx context.Context) {
		// The canary pays no heed to a date, so the day picks the reply's first word.
		const template = `<|im_start|>user
{{ messages[-1].content }}<|im_end|>
<|im_start|>assistant
{{ {"Mon": "The", "Tue": "A", "Wed": "Every", "Thu": "In", "Fri": "One", "Sat": "When", "Sun": "Some"}[strftime_now("%a")] }}`
		dated, file := GinkgoT().TempDir(), filepath.Join(folder, "dated.jinja")
		Expect(os.CopyFS(dated, canary.Model())).To(Succeed())
		config, err := sjson.Set(read(dated, "tokenizer_config.json"), "chat_template", template)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(filepath.Join(dated, "tokenizer_config.json"), []byte(config), 0o600)).To(Succeed())
		Expect(os.WriteFile(file, []byte(template), 0o600)).To(Succeed())

		// These need no database of zones. Go does not read them, and takes them for UTC.
		GinkgoT().Setenv("TZ", map[bool]string{true: "WEST+12", false: "EAST-14"}[time.Now().UTC().Hour() < 11])
		url := unnamed(ctx, weights, "--jinja", "--chat-template-file", file)
		Expect(fidelity(ctx, url, "--weights", dated).Results).To(ContainElement(And(HaveField("Oracle", "fidelity"), HaveField("Verdict", "pass"))))
	})
})
