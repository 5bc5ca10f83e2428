package modelfiles

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/runerr"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/reference-engine/chatformat"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// ChatFormat reads the chat format at path, and reports whether no weights lie with it. Files that are there and cannot be
// read give no format and no error, since the run may be there to report their damage.
func ChatFormat(ctx context.Context, path string, sink progress.Sink) (format *history.ChatFormat, noWeights bool, _ error) {
	sink.Status("reading the chat format of " + path)
	text, err := checkpoint.OpenText(ctx, path)
	switch {
	case ctx.Err() != nil:
		return nil, false, runerr.ErrInterrupted
	case errors.Is(err, checkpoint.ErrUnavailable):
		return nil, false, err
	case err != nil:
		return nil, false, runerr.Input(err)
	}
	described, err := chatformat.Read(ctx, text)
	if err == nil {
		err = json.Unmarshal(described, &format)
	}
	switch {
	case err != nil && text.Alone:
		return nil, false, runerr.Input(fmt.Errorf("%q has no weights, and its chat format cannot be read: %w", path, err))
	case err != nil:
		sink.Println(fmt.Sprintf("the chat format of %q cannot be read, so those of well-known models stand in: %v", path, err))
	case format.Problem != "":
		sink.Println(fmt.Sprintf("%q gives the model's markers, but not whether it has tools: %s", path, format.Problem))
	}
	return format, text.Alone, nil
}
