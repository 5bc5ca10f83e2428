package chat

import (
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// ggufConventions are where llama.cpp, whose format GGUF is, builds another prompt than transformers does.
// Without them a healthy server would be judged on a prompt that it never saw.
type ggufConventions struct {
	bos string // "" unless the file asks for every text to begin with it
}

func newGGUFConventions(tokens *tokenizer.Tokenizer) *ggufConventions {
	id, _ := tokens.BOS()
	if !tokens.AddsBOS() {
		return &ggufConventions{}
	}
	return &ggufConventions{bos: string(tokens.Bytes(id))}
}

// begin adds the BOS token, unless the template wrote it.
func (c *ggufConventions) begin(prompt string) string {
	return c.bos + strings.TrimPrefix(prompt, c.bos)
}
