package runner

import (
	"context"
	"encoding/json"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// renderedPrompt returns the JSON of a chat request's prompt, as "text" or as "ids", or "" if the reference cannot render it.
func (c *caseRun) renderedPrompt(ctx context.Context, s *history.Sample, form string) (string, error) {
	prompt, err := reference.Render(ctx, c.target.reference, s.Request)
	if err != nil || prompt.Tokens == nil {
		return "", err
	}
	if form == "text" {
		return string(strictyaml.QuoteJSON(prompt.Text)), nil
	}
	value, err := json.Marshal(prompt.Tokens)
	return string(value), err
}
