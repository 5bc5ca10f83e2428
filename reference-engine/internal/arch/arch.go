// Package arch has one file for each family of models, which says how it is put together from the blocks of package nn.
package arch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

var architectures = []architecture{
	llama, smollm3, mistral, ministral3,
	granite, granite4, graniteMoE,
	qwen2, qwen3, qwen3MoE, qwen3Next, qwen35, qwen35MoE,
	deepseek3, deepseek32, kimiK2,
	glm4MoE, glm4MoELite, glmMoEDSA, glm5Next,
	gptOSS, gemma3, gemma4, gemma4Unified,
}

type architecture struct {
	modelTypes []string // in config.json
	// gguf has each general.architecture, llama.cpp's first. It is empty if converters write the model as another.
	gguf string
	// class is the model_type after which the class in config.json is named, if that is not the model's own.
	class string
	// multimodal is the model_type of a model that has this one as its text_config.
	multimodal string
	// defaults are what transformers assumes where config.json is silent, if that differs from nn's fallbacks.
	defaults map[string]any
	build    func(b *nn.Builder) nn.Decoder
}

// Build declares the network that a checkpoint describes, and refuses by name any setting that it does not know.
func Build(source *checkpoint.Checkpoint) (*nn.Network, error) {
	network, err := build(source)
	switch {
	case err == nil:
		return network, nil
	case source.Format() == checkpoint.GGUF:
		return nil, fmt.Errorf("GGUF metadata: %w", err)
	}
	return nil, fmt.Errorf("config.json: %w", err)
}

func build(source *checkpoint.Checkpoint) (*nn.Network, error) {
	settings, name, err := nn.ReadSettings(source)
	if err != nil {
		return nil, err
	}
	wrapped := !settings.IsGGUF() && slices.ContainsFunc(architectures, func(a architecture) bool {
		return a.multimodal == name && name != "" && (settings.Has("text_config", "") || !slices.Contains(a.modelTypes, name))
	})
	if wrapped {
		checkClass(settings, name)
		declareHarmless(settings)
		settings.Ignore(visionSettings...)
		settings = settings.Object("text_config", "")
		name = settings.ModelType()
	}
	a, err := find(name, settings.IsGGUF())
	if err != nil {
		settings.Failf("%w", err)
		return nil, settings.Err()
	}
	checkClass(settings, cmp.Or(a.class, name))
	declareHarmless(settings)
	mendOllama(settings, name)
	settings.Default(a.defaults)
	return nn.Build(source, settings, name, func(b *nn.Builder) nn.Decoder {
		b.IgnoreTensors(harmlessTensors...)
		if wrapped || a.multimodal != "" {
			b.IgnoreTensors(visionTensors...)
			b.Ignore(ggufVisionSettings...)
		}
		decoder := a.build(b)
		refuseUnsupported(b)
		return decoder
	})
}

func find(name string, gguf bool) (architecture, error) {
	var supported []string
	for _, a := range architectures {
		names := a.modelTypes
		if gguf {
			names = strings.Fields(a.gguf)
		}
		if slices.Contains(names, name) {
			return a, nil
		}
		supported = append(supported, names...)
	}
	return architecture{}, fmt.Errorf("architecture %.200q is not supported (supported: %s)", name, strings.Join(supported, ", "))
}

// checkClass refuses a model that has the same layers and another job, such as a classifier.
func checkClass(s nn.Settings, modelType string) {
	plain := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	family := plain(strings.TrimSuffix(modelType, "_text"))
	for _, class := range s.List("architectures") {
		if name := fmt.Sprint(class); plain(name) != family+"forcausallm" && plain(name) != family+"forconditionalgeneration" {
			s.Failf("architecture %.200q is not supported: it is not the causal language model of %s", name, modelType)
		}
	}
}
