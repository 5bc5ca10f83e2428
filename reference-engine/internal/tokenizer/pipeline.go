package tokenizer

import (
	"fmt"
	"slices"

	"github.com/dlclark/regexp2/v2"
)

const maxSteps = 16

// component is any normalizer, pre-tokenizer, post-processor or decoder of tokenizer.json.
type component struct {
	Type string `json:"type"`

	// Sequence
	Normalizers   []component `json:"normalizers"`
	PreTokenizers []component `json:"pretokenizers"`
	Processors    []component `json:"processors"`
	Decoders      []component `json:"decoders"`

	// Split and Replace
	Pattern  struct{ Regex, String string } `json:"pattern"`
	Behavior string                         `json:"behavior"`
	Invert   bool                           `json:"invert"`

	// Replace and Prepend
	Content string `json:"content"`
	Prepend string `json:"prepend"`

	// Metaspace
	Replacement   string `json:"replacement"`
	PrependScheme string `json:"prepend_scheme"`
	Split         *bool  `json:"split"` // true when absent

	// Digits
	IndividualDigits bool `json:"individual_digits"`

	// ByteLevel
	AddPrefixSpace bool  `json:"add_prefix_space"`
	UseRegex       *bool `json:"use_regex"` // true when absent

	// TemplateProcessing
	Single        []struct{ SpecialToken, Sequence *struct{ ID string } } `json:"single"`
	SpecialTokens map[string]struct{ IDs []int64 }                        `json:"special_tokens"`
}

// steps flattens sequences. An absent component has no steps.
func (c *component) steps() []component {
	if c == nil {
		return nil
	}
	if c.Type != "Sequence" {
		return []component{*c}
	}
	var steps []component
	for _, children := range [][]component{c.Normalizers, c.PreTokenizers, c.Processors, c.Decoders} {
		for _, child := range children {
			steps = append(steps, child.steps()...)
		}
	}
	return steps
}

func (t *Tokenizer) setNormalizer(normalizer *component) error {
	for _, step := range normalizer.steps() {
		switch {
		case len(t.normalizers) == maxSteps:
			return fmt.Errorf("the normalizers exceed the limit of %d", maxSteps)
		case step.Type == "NFC":
			t.normalizers = append(t.normalizers, func(_ EncodeOptions, text string) string { return toNFC(text) })
		case step.Type == "Prepend" && step.Prepend == metaspace:
			t.normalizers = append(t.normalizers, prependSpace)
		case step.Type == "Replace" && step.Pattern.String == " " && step.Content == metaspace:
			t.normalizers = append(t.normalizers, replaceSpaces)
		default:
			return fmt.Errorf("unsupported normalizer %.80q: only NFC, and Prepend and Replace for %s, are supported", step.Type, metaspace)
		}
	}
	return nil
}

func (t *Tokenizer) setPreTokenizer(preTokenizer *component, sentencePiece bool) error {
	steps := preTokenizer.steps()
	if len(steps) > maxSteps {
		return fmt.Errorf("%d pre-tokenizers exceed the limit of %d", len(steps), maxSteps)
	}
	byteLevel := false
	for _, step := range steps {
		if byteLevel {
			return fmt.Errorf("unsupported pre-tokenizer %.80q after ByteLevel", step.Type)
		}
		switch step.Type {
		case "Split":
			stage, err := step.splitter()
			if err != nil {
				return err
			}
			t.splitters = append(t.splitters, stage)
		case "Metaspace":
			if step.Replacement != metaspace || step.Split == nil || *step.Split || !slices.Contains([]string{"always", "first", "never"}, step.PrependScheme) {
				return fmt.Errorf(`unsupported pre-tokenizer "Metaspace": it needs the replacement %s, a prepend_scheme, and split set to false`, metaspace)
			}
			t.splitters = append(t.splitters, markSpaces(step.PrependScheme))
		case "Digits":
			match := matchDigits
			if step.IndividualDigits {
				match = matchDigit
			}
			t.splitters = append(t.splitters, isolate(match))
		case "ByteLevel":
			byteLevel = true
			if step.AddPrefixSpace {
				t.splitters = append(t.splitters, addPrefixSpace)
			}
			if step.UseRegex == nil || *step.UseRegex {
				t.splitters = append(t.splitters, isolate(matchGPT2))
			}
		default:
			return fmt.Errorf("unsupported pre-tokenizer %.80q: only Split, Digits, Metaspace and ByteLevel are supported", step.Type)
		}
	}
	if byteLevel == sentencePiece {
		return errNeitherBPE
	}
	return nil
}

// splitter is for a Split.
func (c *component) splitter() (splitter, error) {
	if separator := c.Pattern.String; c.Behavior == "MergedWithPrevious" && separator != "" && !c.Invert {
		return splitAfter(separator), nil
	}
	keepGaps := c.Behavior == "Isolated"
	if !keepGaps && (c.Behavior != "Removed" || !c.Invert) {
		return nil, fmt.Errorf("unsupported Split behavior %.80q", c.Behavior)
	}
	// These patterns match every character, so they leave no gaps.
	switch c.Pattern.Regex {
	case gpt2Pattern:
		return isolate(matchGPT2), nil
	case llama3Pattern:
		return isolate(matchLlama3), nil
	case qwen2Pattern:
		return isolate(matchQwen2), nil
	}
	return splitOnPattern(c.Pattern.Regex+regexp2.Escape(c.Pattern.String), keepGaps)
}

// checkDecoder allows Strip, which takes back the space before a whole text. A reply continues its prompt, and keeps its own.
func checkDecoder(decoder *component, sentencePiece bool) error {
	for _, step := range decoder.steps() {
		known := step.Type == "ByteLevel"
		if sentencePiece {
			known = slices.Contains([]string{"ByteFallback", "Fuse", "Strip", "Metaspace"}, step.Type) ||
				step.Type == "Replace" && step.Pattern.String == metaspace && step.Content == " "
		}
		if !known {
			return fmt.Errorf("unsupported decoder %.80q: only ByteLevel and those of SentencePiece are supported, each with its own kind of BPE", step.Type)
		}
	}
	return nil
}

func (t *Tokenizer) setPostProcessor(processor *component) error {
	for _, step := range processor.steps() {
		switch step.Type {
		case "ByteLevel": // only adjusts offsets
		case "TemplateProcessing":
			if err := t.wrapInTemplate(step); err != nil {
				return fmt.Errorf("post-processor: %w", err)
			}
		default:
			return fmt.Errorf("unsupported post-processor %.80q: only ByteLevel and TemplateProcessing are supported", step.Type)
		}
	}
	return nil
}

func (t *Tokenizer) wrapInTemplate(template component) error {
	var before []int32
	texts := 0
	for _, piece := range template.Single {
		if piece.SpecialToken == nil {
			texts++
			continue
		}
		special, ok := template.SpecialTokens[piece.SpecialToken.ID]
		if !ok {
			return fmt.Errorf("special token %.80q is not defined", piece.SpecialToken.ID)
		}
		for _, id := range special.IDs {
			switch {
			case !t.has(id):
				return fmt.Errorf("token %d is outside the vocabulary of %d tokens", id, t.Size())
			case texts == 0:
				before = append(before, int32(id))
			default:
				t.suffix = append(t.suffix, int32(id))
			}
		}
	}
	if texts != 1 {
		return fmt.Errorf("the template holds the text %d times", texts)
	}
	t.prefix = append(before, t.prefix...)
	return nil
}
