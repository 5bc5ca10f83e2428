package puppet

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
)

// Recipe is how one server serves a puppet.
type Recipe struct {
	Server  string
	Command []string
	Caveat  string // says what cannot be tested there, if anything
	// Setting is a variable that the server needs in its environment, and why.
	Setting string
}

// Recipes are for the puppet as exported to dir.
func (p *Puppet) Recipes(dir string) []Recipe {
	f := p.family
	recipe := func(server string, parses bool, command ...string) Recipe {
		r := Recipe{Server: server, Command: command}
		switch {
		case parses:
		case f.name == "":
			r.Caveat = "inferdiff does not know which of its parsers fits this template, if any"
		default:
			r.Caveat = "it has no parser of " + f.name + " calls that a puppet can use"
		}
		return r
	}
	vllm := recipe("vLLM", f.vllm.calls != "", f.vllm.flags("vllm", "serve", dir)...)
	if f.vllm.calls != "" {
		vllm.Command = append(vllm.Command, "--enable-auto-tool-choice")
	}
	ollama := recipe("Ollama", f.ollama != ollamaParts{}, "ollama", "create", Name, "--file", filepath.Join(dir, ModelfilePath))
	if ollama.Caveat == "" && strings.Contains(string(p.Files[ModelfilePath]), standInRemark) {
		ollama.Caveat = "it cannot run this template, so its prompts are not checked"
	}
	if f.ollama.parser != "" {
		ollama.Setting = "OLLAMA_NUM_PARALLEL=16, since a call that it cannot parse blocks a slot for good"
	}
	return []Recipe{
		recipe("llama.cpp", true, "llama-server", "--model", filepath.Join(dir, GGUFPath), "--jinja"), // It derives a parser from the template.
		vllm,
		recipe("SGLang", f.sglang.calls != "", f.sglang.flags("python", "-m", "sglang.launch_server", "--model-path", dir)...),
		ollama,
		recipe("mlx-lm", f.mlx != "", "mlx_lm.server", "--model", dir),
	}
}

func (p parsers) flags(command ...string) []string {
	if p.reasoning != "" {
		command = append(command, "--reasoning-parser", p.reasoning)
	}
	if p.calls != "" {
		command = append(command, "--tool-call-parser", p.calls)
	}
	return command
}

const (
	standInRemark = "# Ollama runs no Jinja. This template only carries the script, and shows Ollama the tags to parse."
	// standInOpening tells a run not to hold the prompts to the model's template.
	standInOpening = "(a stand-in for the chat template)\n"
)

// modelfile takes the template, and the suffix that it writes after a question.
func (f family) modelfile(template, suffix string) string {
	lines := []string{"FROM ./" + GGUFPath}
	switch canaryTemplate, _, _ := chat.Source(checkpoint.TextFS(canary.Name, canary.Model()).Checkpoint); {
	case f.ollama.renderer != "":
		lines = append(lines, "TEMPLATE {{ .Prompt }}", "RENDERER "+f.ollama.renderer)
	case template == canaryTemplate:
		lines = append(lines, `TEMPLATE """`+strings.Split(canary.Modelfile(), `"""`)[1]+`"""`)
	default:
		lines = append(lines, standInRemark, `TEMPLATE """`+f.standIn(template, suffix)+`"""`)
	}
	if f.ollama.parser != "" {
		lines = append(lines, "PARSER "+f.ollama.parser)
	}
	return strings.Join(append(lines, fmt.Sprintf("PARAMETER num_ctx %d\n", contextLength)), "\n")
}

// standIn is a Go template. Ollama takes the tags of reasoning and calls from the text around those fields.
func (f family) standIn(template, suffix string) string {
	var tools, turn string
	if f.ollama.tag != "" {
		tools = "{{ range .Tools }}{{ json . }}\n{{ end }}"
		turn = "{{ if .ToolCalls }}" + f.ollama.tag + `{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}{{ end }}`
	}
	if f.ollama.parser == "" && strings.Contains(template, "<think>") {
		turn = "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}" + turn
	}
	return standInOpening + tools + "{{ range .Messages }}\n{{ .Role }}: {{ .Content }}" + turn + "{{ end }}{{ " + strconv.Quote(suffix) + " }}"
}
