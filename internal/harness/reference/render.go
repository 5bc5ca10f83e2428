package reference

import (
	"context"
	"errors"

	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
)

// Render returns the prompt of a chat request. It has no tokens unless the reference is the engine, and takes the request.
func Render(ctx context.Context, r Reference, request []byte) (engineapi.Prompt, error) {
	bundled, is := r.(*engine)
	if !is {
		return engineapi.Prompt{}, nil
	}
	prompt, err := bundled.api.Render(ctx, request)
	if _, refused := errors.AsType[*engineapi.Refusal](err); refused {
		return engineapi.Prompt{}, nil
	}
	return prompt, err
}
