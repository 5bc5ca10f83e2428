package engine_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/convert"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// writeQwen36 writes 15 GB of random weights in the shape of Qwen3.6-27B, with the canary's tokenizer.
func writeQwen36(path string) {
	GinkgoHelper()
	const (
		vocabulary, layers, width, feedForward = 248320, 64, 5120, 17408
		heads, keyValueHeads, headSize         = 24, 4, 256
		keyHeads, valueHeads, stateSize        = 16, 48, 128
		values, channels                       = valueHeads * stateSize, (2*keyHeads + valueHeads) * stateSize
	)
	source, err := checkpoint.OpenFS(canary.Name, canary.Model())
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(source.Close)
	tokens, err := tokenizer.ReadPortable(source)
	Expect(err).NotTo(HaveOccurred())
	model := convert.Synthetic{Architecture: "qwen35", Tokenizer: tokens, VocabSize: vocabulary, Settings: map[string]any{
		"block_count": layers, "context_length": 262144, "embedding_length": width, "feed_forward_length": feedForward, "full_attention_interval": 4,
		"attention.head_count": heads, "attention.head_count_kv": keyValueHeads, "attention.key_length": headSize, "attention.value_length": headSize,
		"attention.layer_norm_rms_epsilon": float32(1e-6), "rope.freq_base": float32(1e7), "rope.dimension_count": 64, "rope.dimension_sections": []int32{11, 11, 10, 0},
		"ssm.conv_kernel": 4, "ssm.state_size": stateSize, "ssm.group_count": keyHeads, "ssm.time_step_rank": valueHeads, "ssm.inner_size": values,
	}}
	var prefix string
	add := func(name string, value float32, shape ...int) {
		model.Tensors = append(model.Tensors, convert.SyntheticTensor{Name: prefix + name, Shape: shape, Value: value})
	}
	const random = 0
	add("token_embd.weight", random, vocabulary, width)
	add("output.weight", random, vocabulary, width)
	add("output_norm.weight", 1, width)
	for layer := range layers {
		prefix = fmt.Sprintf("blk.%d.", layer)
		add("attn_norm.weight", 1, width)
		if layer%4 == 3 {
			add("attn_q.weight", random, 2*heads*headSize, width)
			add("attn_k.weight", random, keyValueHeads*headSize, width)
			add("attn_v.weight", random, keyValueHeads*headSize, width)
			add("attn_output.weight", random, width, heads*headSize)
			add("attn_q_norm.weight", 1, headSize)
			add("attn_k_norm.weight", 1, headSize)
		} else {
			add("attn_qkv.weight", random, channels, width)
			add("attn_gate.weight", random, values, width)
			add("ssm_alpha.weight", random, valueHeads, width)
			add("ssm_beta.weight", random, valueHeads, width)
			add("ssm_out.weight", random, width, values)
			add("ssm_a", -0.1, valueHeads)
			add("ssm_dt.bias", 0.1, valueHeads)
			add("ssm_conv1d.weight", 0.25, channels, 4)
			add("ssm_norm.weight", 1, stateSize)
		}
		add("post_attention_norm.weight", 1, width)
		add("ffn_gate.weight", random, feedForward, width)
		add("ffn_up.weight", random, feedForward, width)
		add("ffn_down.weight", random, width, feedForward)
	}
	file, err := os.Create(path)
	Expect(err).NotTo(HaveOccurred())
	Expect(model.Write(file)).To(Succeed())
	Expect(file.Close()).To(Succeed())
}

var _ = Describe("Under a limit on its memory, the engine scores", Label("nightly", "weekly"), Ordered, ContinueOnFailure, func() {
	var program string
	BeforeAll(func() {
		var err error
		program, err = gexec.Build("github.com/inferdiff/inferdiff/cmd/inferdiff")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(gexec.CleanupBuildArtifacts)
	})

	// score measures a whole process, which scores some replies and their controls. A limit of 0 is none.
	score := func(weights string, limit int64, replies, prompt, reply int) (results string, cpuTime time.Duration) {
		GinkgoHelper()
		command := exec.Command(program, "serve", "--weights", weights, "--device", "cpu", "--threads", "1", "--port", "0")
		if limit > 0 {
			command.Env = append(os.Environ(), "INFERDIFF_MEMORY="+strconv.FormatInt(limit, 10))
		}
		server, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { server.Kill().Wait(time.Minute) })
		address := func() string {
			if server.ExitCode() >= 0 {
				StopTrying("the engine has ended").Now()
			}
			return regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(string(server.Out.Contents()) + string(server.Err.Contents()))
		}
		Eventually(address, 20*time.Minute, time.Second).ShouldNot(BeEmpty())
		url := address()

		var requests []object
		for first := range replies {
			tokens := make([]int, prompt+reply)
			for i := range tokens {
				tokens[i] = (first*101 + i*i*7) % 1000
			}
			requests = append(requests, object{"prompt": tokens[:prompt], "tokens": tokens[prompt:], "control": "bf16"})
		}
		_, described := call(url+"/inferdiff/model", nil)
		Expect(described.Get("only_scores").Bool()).To(Equal(limit > 0))
		_, scored := call(url+"/inferdiff/scores", object{"requests": requests})
		Expect(scored.Get("results.#.positions.#").Value()).To(And(HaveLen(replies), HaveEach(BeEquivalentTo(reply))), scored.Get("results.0.error").Raw)

		Expect(server.Interrupt().Wait(time.Minute)).To(gexec.Exit(0))
		ended := command.ProcessState
		peak, cpuTime := ended.SysUsage().(*syscall.Rusage).Maxrss<<10, ended.UserTime()+ended.SystemTime()
		AddReportEntry(fmt.Sprintf("%s, %d parameters, limit %d", filepath.Base(weights), described.Get("parameters").Int(), limit),
			fmt.Sprintf("peak %s, %s of CPU time", humanize.Bytes(uint64(peak)), cpuTime.Round(time.Second/10)))
		if limit > 0 {
			Expect(peak).To(BeNumerically("<", limit))
		}
		return scored.Raw, cpuTime
	}

	It("SmolLM3-3B in 1.5 GB, with the bits that it has in memory", func() {
		weights := testassets.Need("models/SmolLM3-3B")
		got, capped := score(weights, 1_500_000_000, 4, 86, 40)
		want, free := score(weights, 0, 4, 86, 40)
		Expect(got).To(Equal(want))
		AddReportEntry("CPU time under the limit", fmt.Sprintf("%.2f times that without", capped.Seconds()/free.Seconds()))
	})

	It("the shape of Qwen3.6-27B at 4 bits in 4 GB", func() {
		path := filepath.Join(GinkgoT().TempDir(), "qwen3.6-27b.gguf")
		writeQwen36(path)
		score(path, 4_000_000_000, 2, 13, 12)
	})
})
