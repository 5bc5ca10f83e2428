package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/chatformat"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// learnChatFormat takes the model's chat format from the reference engine, or else from the target's files. Files that
// are there and cannot be read do not stop the run, which may be there to report their damage.
func (s *session) learnChatFormat(ctx context.Context, t *target) error {
	if t.referee != nil {
		t.ChatFormat = t.referee.ChatFormat
		return nil
	}
	if t.given.Files == "" {
		return nil
	}
	s.Progress.Status("reading the chat format of " + t.given.Files)
	text, err := checkpoint.OpenText(ctx, t.given.Files)
	switch {
	case ctx.Err() != nil:
		return errInterrupted
	case errors.Is(err, checkpoint.ErrUnavailable):
		return err
	case err != nil:
		return InputError{err}
	}
	described, err := chatformat.Read(ctx, text)
	if err == nil {
		err = json.Unmarshal(described, &t.ChatFormat)
	}
	switch {
	case err != nil && text.Alone:
		return InputError{fmt.Errorf("%q has no weights, and its chat format cannot be read: %w", t.given.Files, err)}
	case err != nil:
		s.Progress.Println(fmt.Sprintf("the chat format of %q cannot be read, so those of well-known models stand in: %v", t.given.Files, err))
	case t.ChatFormat.Problem != "":
		s.Progress.Println(fmt.Sprintf("%q gives the model's markers, but not whether it has tools: %s", t.given.Files, t.ChatFormat.Problem))
	}
	if text.Alone && t.given.Against == "" {
		t.given.Files = "" // There are no weights to inspect.
	}
	return nil
}
