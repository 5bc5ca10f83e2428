package miniature_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
	"github.com/inferdiff/inferdiff/reference-engine/miniature"
)

func TestMiniature(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "miniature")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func folderOf(files map[string][]byte) fstest.MapFS {
	folder := fstest.MapFS{}
	for name, content := range files {
		folder[name] = &fstest.MapFile{Data: content}
	}
	return folder
}

// textFiles has a config.json, and the canary's tokenizer and template.
func textFiles(config string) map[string][]byte {
	files := map[string][]byte{"config.json": []byte(config)}
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json"} {
		files[name] = must(fs.ReadFile(canary.Model(), name))
	}
	return files
}

func of(ctx context.Context, files map[string][]byte, seed uint64) *miniature.Miniature {
	GinkgoHelper()
	return must(miniature.New(ctx, checkpoint.TextFS("model", folderOf(files)), seed))
}

func tinyFiles(name string) map[string][]byte {
	return textFiles(string(must(os.ReadFile(tinymodels.Path(name + "/safetensors/config.json")))))
}

func openFolder(m *miniature.Miniature) *checkpoint.Checkpoint {
	return must(checkpoint.OpenFS("miniature", folderOf(m.Files)))
}

// logits returns those of the last 16 of 56 tokens, which outrun most tiny models' windows.
func logits(ctx context.Context, source *checkpoint.Checkpoint) (rows [][]float32) {
	GinkgoHelper()
	loaded := must(model.Load(ctx, source, model.Options{Threads: 1}))
	defer loaded.Close()
	input := model.Input{LogitsFrom: 40, Visit: func(_ int, row []float32) { rows = append(rows, slices.Clone(row)) }}
	for index := range int32(56) {
		input.Tokens = append(input.Tokens, index*index*31%2000)
	}
	Expect(loaded.Forward(ctx, model.Feed{Sequence: loaded.NewSequence(model.Mode{}), Input: input})).To(Succeed())
	return rows
}

func distance(a, b [][]float32) (largest float64) {
	others := slices.Concat(b...)
	for index, logit := range slices.Concat(a...) {
		largest = max(largest, math.Abs(float64(logit-others[index])))
	}
	return largest
}

// These have settings that GGUF lacks: a window in Mistral, and experts' weights that are not normalized.
var withoutGGUF = []string{"mistral", "ministral", "mistral3", "qwen3moe-sparse"}

var _ = Describe("The miniature of the tiny model", func() {
	for _, weights := range tinymodels.All() {
		name := path.Dir(weights)
		if path.Base(weights) != "safetensors" {
			continue
		}
		It(name+" is sure of plain words, and is one model in both formats", func(ctx context.Context) {
			made := of(ctx, tinyFiles(name), 0)
			rows, tokens := logits(ctx, openFolder(made)), must(tokenizer.Load(openFolder(made)))
			chosen, sureness := map[string]bool{}, 0.0
			for _, row := range rows {
				best, sum := slices.Max(row), 0.0
				for _, logit := range row {
					sum += math.Exp(float64(logit - best))
				}
				word := string(tokens.Bytes(int32(slices.Index(row, best))))
				Expect(word).To(MatchRegexp(`^ [a-z]+$`))
				chosen[word], sureness = true, sureness+1/sum/float64(len(rows))
			}
			Expect(len(chosen)).To(BeNumerically(">", 4))
			Expect(sureness).To(BeNumerically(">", 0.4))

			if slices.Contains(withoutGGUF, name) {
				Expect(made.NoGGUF).To(HaveOccurred())
				Expect(made.Files).NotTo(HaveKey(miniature.GGUFPath))
				return
			}
			Expect(made.NoGGUF).NotTo(HaveOccurred())
			Expect(distance(rows, logits(ctx, must(checkpoint.OpenGGUF("file", made.Files[miniature.GGUFPath]))))).To(BeNumerically("<", 0.01))
		})
	}

	DescribeTable("changes with each tensor", func(ctx context.Context, name string) {
		made := of(ctx, tinyFiles(name), 0)
		sound, want := made.Files["model.safetensors"], logits(ctx, openFolder(made))
		// One expert may go unused, and so may the lean of a router. Two layers stand for all.
		idle := regexp.MustCompile(`experts\.\d|correction_bias`)
		for _, tensor := range openFolder(made).Tensors() {
			if idle.MatchString(tensor.Name) || !strings.Contains(tensor.Name, ".layers.0.") && !strings.Contains(tensor.Name, ".layers.1.") {
				continue
			}
			made.Files["model.safetensors"] = slices.Clone(sound)
			clear(made.Files["model.safetensors"][tensor.Offset:tensor.End()])
			Expect(distance(want, logits(ctx, openFolder(made)))).To(BeNumerically(">", 0.05), tensor.Name)
		}
	}, EntryDescription("%s"), Entry(nil, "qwen3_5_moe"), Entry(nil, "granitemoe"), Entry(nil, "gemma4-experts"), Entry(nil, "gpt-oss"), Entry(nil, "glmmoedsa"))

	It("has the same bytes for a seed, and others for another", func(ctx context.Context) {
		files := tinyFiles("qwen3")
		first := of(ctx, files, 1).Files
		Expect(of(ctx, files, 1).Files).To(Equal(first))
		Expect(slices.Equal(of(ctx, files, 2).Files["model.safetensors"], first["model.safetensors"])).To(BeFalse())
	})
})

var _ = Describe("The miniature of a large model", func() {
	It("keeps Qwen3.6's period, heads and RoPE, and is small with 250,000 tokens", func(ctx context.Context) {
		files := textFiles(`{"model_type": "qwen3_5", "architectures": ["Qwen3_5ForConditionalGeneration"], "tie_word_embeddings": false,
			"vision_config": {"depth": 27}, "quantization_config": {"quant_method": "fp8"},
			"text_config": {"model_type": "qwen3_5_text", "vocab_size": 248320, "max_position_embeddings": 262144, "num_hidden_layers": 64,
				"hidden_size": 5120, "intermediate_size": 17408, "num_attention_heads": 24, "num_key_value_heads": 4, "head_dim": 256,
				"linear_num_value_heads": 48, "mtp_num_hidden_layers": 1, "rope_parameters": {"rope_theta": 1e7, "partial_rotary_factor": 0.25}}}`)
		vocabulary := map[string]int{}
		Expect(json.Unmarshal([]byte(gjson.GetBytes(files["tokenizer.json"], "model.vocab").Raw), &vocabulary)).To(Succeed())
		for _, added := range gjson.GetBytes(files["tokenizer.json"], "added_tokens").Array() {
			vocabulary[added.Get("content").Str] = int(added.Get("id").Int())
		}
		for len(vocabulary) < 250_000 {
			vocabulary[fmt.Sprint("x", len(vocabulary))] = len(vocabulary)
		}
		files["tokenizer.json"] = must(sjson.SetBytes(files["tokenizer.json"], "model.vocab", vocabulary))

		made := of(ctx, files, 0)
		Expect(len(made.Files["model.safetensors"])).To(BeNumerically("<", 40e6))
		Expect(len(made.Files[miniature.GGUFPath])).To(BeNumerically("~", 40e6, 10e6))
		config := gjson.ParseBytes(made.Files["config.json"])
		Expect(config.Get("[architectures,vision_config,quantization_config]|@ugly").Raw).To(Equal(`[["Qwen3_5ForCausalLM"]]`))
		Expect(config.Get("text_config.[num_hidden_layers,head_dim,linear_num_value_heads,mtp_num_hidden_layers,rope_parameters.rope_theta]").Raw).
			To(Equal("[4,256,6,0,1e7]"))
	})

	It("keeps DeepSeek's dense layers, latent and routing", func(ctx context.Context) {
		made := of(ctx, textFiles(`{"model_type": "deepseek_v3", "vocab_size": 129280, "num_hidden_layers": 61, "hidden_size": 7168,
			"intermediate_size": 18432, "num_attention_heads": 128, "num_nextn_predict_layers": 1}`), 0)
		settings := must(checkpoint.OpenGGUF("file", made.Files[miniature.GGUFPath])).Metadata()
		for key, want := range map[string]int{
			"block_count": 4, "leading_dense_block_count": 3, "attention.key_length": 576, "attention.key_length_mla": 192,
			"expert_count": 256, "expert_used_count": 8, "expert_group_count": 8, "expert_group_used_count": 4,
		} {
			Expect(settings).To(HaveKeyWithValue("deepseek2."+key, BeEquivalentTo(want)))
		}
	})
})
