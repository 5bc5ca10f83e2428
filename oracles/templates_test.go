package oracles_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/reference-engine/chatformat"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

func formatAt(ctx context.Context, path string) (format *history.ChatFormat) {
	GinkgoHelper()
	text, err := checkpoint.OpenText(ctx, path)
	Expect(err).NotTo(HaveOccurred())
	described, err := chatformat.Read(ctx, text)
	Expect(err).NotTo(HaveOccurred(), path)
	Expect(json.Unmarshal(described, &format)).To(Succeed())
	return format
}

// formatOfTemplate gives a template a tokenizer that has only the two tokens that templates know by name.
func formatOfTemplate(ctx context.Context, path string) *history.ChatFormat {
	GinkgoHelper()
	folder := GinkgoT().TempDir()
	Expect(os.Symlink(path, filepath.Join(folder, "chat_template.jinja"))).To(Succeed())
	Expect(os.WriteFile(filepath.Join(folder, "tokenizer_config.json"), []byte(`{"bos_token":"<s>","eos_token":"</s>"}`), 0o600)).To(Succeed())
	return formatAt(ctx, folder)
}

var (
	closesReasoning = regexp.MustCompile(`(?i)^./.*think.$`)
	opensCalls      = regexp.MustCompile(`(?i)^[^/]*(tool.?|function.?|｜ )calls(.section)?(.begin|.start)?\W+$|^<(\w+:)?tool_call>$`)
)

// misjudged tries the turns that a template writes on a target that knows the given format, and names those that get the wrong verdict.
func misjudged(template, known *history.ChatFormat) (wrong []string) {
	try := func(what, check string, want oracles.Verdict, turns ...turn) {
		if got := knowing(known, turns...)().result(check); got.Verdict != want {
			wrong = append(wrong, fmt.Sprintf("%s %.80q: ", what, turns[len(turns)-1].content)+got.Summary)
		}
	}
	for _, end := range template.EndOfTurn {
		if !failsImplicitly(knowing(known, sampled("Four."+end))()) {
			wrong = append(wrong, "the end of turn "+end)
		}
	}
	for _, tags := range template.Reasoning {
		// The prompt may hold the start of what the template writes.
		_, rest, _ := strings.Cut(tags.Example, "THOUGHT")
		text := "It is 4 or 5." + strings.Replace(rest, "ANSWER", "5", 1)
		try("reasoning", "known-answer", oracles.Pass, turn{content: text, answer: "5"})
		try("reasoning", "known-answer", oracles.Inconclusive, turn{content: text, answer: "4"})
	}
	for _, tags := range template.Calls {
		call := filledIn(tags.Example)
		try("an unparsed call", "no-leak", oracles.Fail, rightCall(), saying(call))
		try("a cut call", "no-leak", oracles.Pass, rightCall(), cutAt(strings.Split(call, "K7")[0]))
	}
	// Not every template renders its reasoning and its calls, but it names their tags.
	for _, marker := range template.Markers {
		if closesReasoning.MatchString(marker) {
			try("reasoning", "known-answer", oracles.Inconclusive, turn{content: "4" + marker + "5", answer: "4"})
		}
		if opensCalls.MatchString(marker) {
			call := marker + `[{"name": "track", "arguments": {"key": "K7"}}]`
			try("an unparsed call", "no-leak", oracles.Fail, rightCall(), saying(call))
			try("a cut call", "no-leak", oracles.Pass, rightCall(), cutAt(strings.Split(call, "K7")[0]))
		}
	}
	try("XML", "no-leak", oracles.Pass, turn{content: ordinaryMarkup})
	return wrong
}

var _ = DescribeTable("Real chat templates are judged rightly, by their own format and by the table of families",
	func(ctx context.Context, asset, pattern string, leastReasoning, leastCalls int) {
		paths, err := filepath.Glob(filepath.Join(testassets.Need(asset), pattern))
		Expect(err).NotTo(HaveOccurred())
		wrong, tried := map[string][]string{}, map[string]bool{}
		var reasoning, calls int
		for _, path := range paths {
			// The first are the same templates with marks for a trainer, and the second transcribes speech.
			if strings.HasSuffix(path, "_training.jinja") || strings.HasSuffix(path, "-ASR.jinja") {
				continue
			}
			format := formatOfTemplate(ctx, path)
			reasoning, calls = reasoning+len(format.Reasoning), calls+len(format.Calls)
			if key := string(encode(format)); !tried[key] {
				tried[key] = true
				for by, known := range map[string]*history.ChatFormat{"itself": format, "the table": nil} {
					if found := misjudged(format, known); found != nil {
						wrong[filepath.Base(path)+" by "+by] = found
					}
				}
			}
		}
		Expect(wrong).To(BeEmpty())
		Expect(reasoning).To(BeNumerically(">=", leastReasoning))
		Expect(calls).To(BeNumerically(">=", leastCalls))
	},
	Entry("TRL's", "trl", "trl/chat_templates/*.jinja", 50, 70),
	Entry("llama.cpp's", Label("nightly"), "llama-models", "templates/*.jinja", 30, 50),
)

var _ = DescribeTable("A real template says whether it shows tools and a system message",
	func(ctx context.Context, name string, tools, system bool) {
		format := formatOfTemplate(ctx, testassets.Need("trl/trl/chat_templates/"+name+".jinja"))
		Expect([]*bool{format.Tools, format.System}).To(Equal([]*bool{&tools, &system}))
	},
	Entry(nil, "qwen3", true, true), Entry(nil, "gptoss", true, true), Entry(nil, "smollm2", false, true), Entry(nil, "gemma", false, false),
)

var _ = DescribeTable("A real vocabulary that the engine cannot run gives its markers", Label("nightly"),
	func(ctx context.Context, name, end string) {
		format := formatAt(ctx, testassets.Need("llama-models/ggml-vocab-"+name+".gguf"))
		Expect(format.EndOfTurn).To(ContainElement(end))
		Expect(misjudged(format, format)).To(BeEmpty())
	},
	Entry(nil, "llama-spm", "</s>"), Entry(nil, "gemma-4", "<turn|>"), Entry(nil, "phi-3", "<|end|>"), Entry(nil, "qwen35", "<|im_end|>"),
)
