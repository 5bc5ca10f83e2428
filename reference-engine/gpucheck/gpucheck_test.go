//go:build linux && !nogpu

package gpucheck

import (
	"context"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/internal/device"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu/opencl"
)

func TestGPUCheck(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "gpucheck")
}

// onPoCL makes PoCL the machine's only driver, and returns it as the subject.
func onPoCL(source string) Subject {
	GinkgoHelper()
	library, original := testassets.Need("pocl/lib/libOpenCL.so.1"), device.This
	device.This = device.Machine{device.NewDriver(device.OpenCL, func() ([]gpu.Device, error) { return opencl.Devices(library, source) })}
	DeferCleanup(func() { device.This = original })
	subject, err := Find(device.OpenCL)
	Expect(err).NotTo(HaveOccurred())
	return subject
}

var _ = Describe("The engine on PoCL", func() {
	var subject Subject
	BeforeEach(func() { subject = onPoCL(gpu.Source()) })

	It("is not taken for a GPU", func() {
		Expect(Find(device.Auto)).Error().To(MatchError(ContainSubstring("no GPU was found")))
	})

	It("gives the CPU's logprobs for the canary, over more than one batch", func(ctx context.Context) {
		Expect(subject.Logits(ctx, canary.Name, 2100)).To(Equal("canary: 2308 positions had the CPU's logprobs"))
	})

	It("gives the CPU's logprobs for every kind of block", func(ctx context.Context) {
		Expect(subject.Families(ctx, 90)).To(MatchRegexp(`^(a generated \w+: 188 positions had the CPU's logprobs\n?){4}$`))
	})

	It("scores SmolLM2 as the CPU does", func(ctx context.Context) {
		options := engine.Options{Weights: testassets.Need("models/SmolLM2-135M-Instruct-Q8_0.gguf")}
		Expect(subject.compare(ctx, options, []exchange{scoring("scoring", someTokens(40, 1), object{})})).To(Equal(40))
	})

	DescribeTable("gives the CPU's logprobs in every mode", Label("nightly"), func(ctx context.Context, weights string) {
		Expect(subject.Logits(ctx, testassets.Need("models/"+weights), 140)).To(HaveSuffix(": 288 positions had the CPU's logprobs"))
	}, EntryDescription("for %s"), Entry(nil, Label("weekly"), "SmolLM2-135M-Instruct"), Entry(nil, "SmolLM2-135M-Instruct-Q4_K_M.gguf"))

	It("reports logits that are not finite as the CPU does", func(ctx context.Context) {
		folder := GinkgoT().TempDir()
		Expect(generate(folder, tiny.config())).To(Succeed())
		file, err := os.ReadFile(folder + "/model.safetensors")
		Expect(err).NotTo(HaveOccurred())
		overflowing := strings.ReplaceAll(string(file), "\x80\x3f\x80\x3f", "\x7f\x7f\x7f\x7f") // in the norms
		Expect(os.WriteFile(folder+"/model.safetensors", []byte(overflowing), 0o600)).To(Succeed())
		for _, choice := range []string{device.OpenCL, device.CPU} {
			Expect(withEngine(ctx, engine.Options{Weights: folder, Device: choice}, func(url string) error {
				_, err := scoring("scoring", someTokens(3, 1), object{}).send(ctx, url)
				return err
			})).To(MatchError(ContainSubstring("NaN for token 0 after position 0")))
		}
	})

	It("is timed without PyTorch", func(ctx context.Context) {
		Expect(subject.Speed(ctx, tiny, 70, "/absent/python")).To(MatchRegexp(
			`^scoring 70 tokens with 2 layers: [\d.]+ s \(median of \[\S+ \S+ \S+\], .*\)\nPyTorch was not measured: .*/absent/python`))
	})

	It("is timed beside PyTorch, which agrees with it", Label("nightly"), func(ctx context.Context) {
		python := os.Getenv("INFERDIFF_ASSETS") + "/transformers/bin/python"
		if _, err := os.Stat(python); err != nil {
			Skip("only `ci/setup expected` installs PyTorch")
		}
		Expect(subject.Speed(ctx, tiny, 300, python)).To(MatchRegexp(`\nPyTorch .* on the CPU .*\n.* differ by at most \S+e-0[5-9]$`))
	})
})

var tiny = Shape{Layers: 2, Hidden: 128, FeedForward: 192, Vocabulary: 2000, Context: 512}

var _ = It("finds a fault that the self-check is too small to meet", func(ctx context.Context) {
	subject := onPoCL(strings.Replace(gpu.Source(), "id += ROW_THREADS) {\n\t\tfloat logit", "id += id < 300 ? ROW_THREADS : width) {\n\t\tfloat logit", 1))
	Expect(subject.Kernels(ctx)).Error().To(MatchError(ContainSubstring("in the top 256 of 5000 logits, ")))
	Expect(subject.Logits(ctx, canary.Name, 20)).Error().To(MatchError(MatchRegexp(`canary, scoring with the bf16 control: position \d+ differs`)))
}, Label("nightly"))
