// Package puppets has the cells of the table of families by servers, for the specs that run them and the command that prints them.
package puppets

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gobwas/glob"

	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Server is a column.
type Server struct {
	// Target is its name in ci/e2e/servers/inferdiff.yaml, and Name that in the output of inferdiff puppet.
	Target, Name string
	// Cases are the globs of those that it runs, unless it runs all.
	Cases []string
}

// These are for the servers that are slow without a GPU.
var (
	some = []string{
		"control", "way-in*", "turns/{ends-like-a-tag,text-*,many-calls,reasoning,unknown-tool,broken-call}",
		"schemas/{ref,no-arguments}", "values/{leading-space,text-like-null,closing-tag}",
	}
	few = []string{"turns/{ends-like-a-tag,text-between-calls,reasoning,broken-call}", "schemas/ref", "values/{leading-space,text-like-null}"}
)

// Servers are in the table's order.
var Servers = []Server{
	{"llama.cpp", "llama.cpp", nil}, {"ollama", "Ollama", nil},
	{"sglang", "SGLang", some}, {"vllm", "vLLM", few}, {"mlx-lm", "mlx-lm", few},
}

// Family is a row.
type Family struct {
	// Key names it in lists and folders. Model is the one whose template stands for it, and Template the asset with that.
	Key, Name, Model, Template string
	// Lacking says, by target, why a server cannot be tested.
	Lacking map[string]string
}

const (
	trl      = "trl/trl/chat_templates/"
	llama    = "llama-models/templates/"
	noParser = "no parser"
	// Both servers know Harmony's markers by their ids.
	ownVocabulary = "needs the real vocabulary"
)

// Families are in the table's order.
var Families = []Family{
	{"hermes", "Hermes", "Qwen3", trl + "qwen3.jinja", nil},
	{"llama", "Llama 3", "Llama 3.1", trl + "llama3_1.jinja", map[string]string{"mlx-lm": noParser}},
	{"qwen", "Qwen XML", "Qwen3.6", trl + "qwen3_6.jinja", nil},
	{"glm", "GLM", "GLM-4.7", trl + "glm4_7.jinja", nil},
	{"harmony", "Harmony", "gpt-oss", trl + "gptoss.jinja", map[string]string{"vllm": ownVocabulary, "sglang": ownVocabulary, "mlx-lm": noParser}},
	{"mistral", "Mistral", "Ministral 3", llama + "mistralai-Ministral-3-14B-Reasoning-2512.jinja", nil},
	{"deepseek", "DeepSeek", "V3.1", trl + "deepseekv3_v5.jinja", map[string]string{"mlx-lm": noParser}},
	{"kimi", "Kimi", "K2", llama + "moonshotai-Kimi-K2.jinja", map[string]string{"ollama": noParser}},
	{"gemma", "Gemma 4", "31B", trl + "gemma4_v10.jinja", nil},
	{"minimax", "MiniMax", "M2", llama + "MiniMax-M2.jinja", map[string]string{"ollama": noParser}},
	{"granite", "Granite", "4.0", llama + "ibm-granite-granite-4.0.jinja", nil},
}

// Folder names a cell's run among those that are kept.
func Folder(s Server, f Family) string { return filepath.Join("puppets", s.Target, f.Key) }

// Defect is an entry of a server's known-failing list that is meant for a family.
type Defect struct {
	Reason string
	// Shown is set if it accounts for a failure of the run.
	Shown bool
}

// Defects refuses a failure that the server's list in a folder has no reason for. There, target is a glob of the families' keys.
func Defects(lists string, s Server, f Family, run *judge.Outcome) (defects []Defect, _ error) {
	var cases []scenarios.Case
	for _, plan := range run.Run.Plan {
		cases = append(cases, scenarios.Case{Name: plan.Name})
	}
	list, err := scenarios.LoadKnownFailing(filepath.Join(lists, "puppets", s.Target+".yaml"), cases, oracles.Checks())
	if err != nil {
		return nil, err
	}
	unexplained := slices.DeleteFunc(slices.Clone(run.Results), func(r oracles.Result) bool { return !r.Verdict.Outranks(oracles.Pass) })
	failures := slices.Clone(unexplained)
	for _, known := range list {
		families, err := glob.Compile(known.Target)
		if err != nil {
			return nil, fmt.Errorf("the target %q is not a glob: %w", known.Target, err)
		}
		covers := func(r oracles.Result) bool {
			return r.Verdict == oracles.Fail && slices.Contains(known.Cases, r.Case) && (known.Oracle == "" || known.Oracle == r.Oracle)
		}
		if known.Target == "" || families.Match(f.Key) {
			defects, unexplained = append(defects, Defect{known.Reason, slices.ContainsFunc(failures, covers)}), slices.DeleteFunc(unexplained, covers)
		}
	}
	for _, r := range unexplained {
		err = errors.Join(err, fmt.Errorf("%s has no reason for %s: %s %s: %s: %s", s.Target, f.Key, r.Verdict, r.Case, r.Oracle, r.Summary))
	}
	return defects, err
}
