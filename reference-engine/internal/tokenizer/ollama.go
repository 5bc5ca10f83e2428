package tokenizer

import (
	"maps"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// mendOllama is for the files in Ollama's library that misname their tokenizer, which Ollama knows by the architecture.
func mendOllama(values checkpoint.Metadata) checkpoint.Metadata {
	architecture, _ := values.String("general.architecture")
	model, _ := values.String(ggufPrefix + "model")
	pre, _ := values.String(ggufPrefix + "pre")
	values = maps.Clone(values)
	switch {
	case architecture == "gptoss" && pre == "default":
		values[ggufPrefix+"pre"] = "gpt-4o"
	case model == "llama" && pre == "gemma4":
		values[ggufPrefix+"model"] = "gemma4"
	case architecture == "gemma3" && !values.Has(ggufPrefix+"add_space_prefix"):
		values[ggufPrefix+"add_space_prefix"] = false
	}
	return values
}
