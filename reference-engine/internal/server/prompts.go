package server

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// maxPrompts is OpenAI's limit on the inputs of one request.
const maxPrompts = 2048

// plainPrompt is a prompt that no template has made.
type plainPrompt struct {
	name   string  // of its field
	text   *string // nil if it was given as ids
	tokens []int32
}

// plainJobs returns a copy of a job for each prompt in a field.
func (s *server) plainJobs(f *fields, name string, j job) (jobs []job, _ error) {
	prompts := s.readPrompts(f, name)
	if f.err != nil {
		return nil, f.err
	}
	j.batch = make([][]int32, len(prompts))
	for i, prompt := range prompts {
		one := j
		if err := one.setPrompt(prompt.name, prompt.tokens, s.Info); err != nil {
			return nil, err
		}
		one.text, one.place, one.batch[i] = prompt.text, i, prompt.tokens
		jobs = append(jobs, one)
	}
	return jobs, nil
}

// readPrompts reads a string or a list of ids, or a batch of those.
func (s *server) readPrompts(f *fields, name string) (prompts []plainPrompt) {
	value := f.get(name)
	switch first := value.Get("0"); {
	case !value.IsArray() || !first.IsArray() && first.Type != gjson.String:
		prompts = append(prompts, s.readPrompt(f, name, value))
	case value.Get("#").Int() > maxPrompts:
		f.reject(name, fmt.Sprintf("a list of at most %d", maxPrompts), value)
	default:
		for i, item := range value.Array() {
			prompts = append(prompts, s.readPrompt(f, fmt.Sprintf("%s[%d]", name, i), item))
		}
	}
	return prompts
}

func (s *server) readPrompt(f *fields, name string, value gjson.Result) plainPrompt {
	switch {
	case value.IsArray():
		return plainPrompt{name, nil, f.tokens(name, value, s.Info.VocabSize)}
	case value.Type != gjson.String:
		f.reject(name, "a string or a list of token ids", value)
		return plainPrompt{}
	}
	tokens, err := s.Tokenizer.Encode(value.Str, tokenizer.EncodeOptions{AddSpecial: true})
	if err != nil {
		f.fail(badField(name, "invalid_value", "%v", err))
	}
	return plainPrompt{name, &value.Str, tokens}
}
