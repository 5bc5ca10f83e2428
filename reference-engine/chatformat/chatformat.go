// Package chatformat reads how a model marks up its conversations from its tokenizer and chat template, with no weights.
package chatformat

import (
	"context"
	"encoding/json"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
)

// Read returns the JSON that a running engine has under chat_format in /inferdiff/model. The model may have any
// architecture and any kind of tokenizer.
func Read(ctx context.Context, text checkpoint.Text) ([]byte, error) {
	if text.Unreadable != nil {
		return nil, text.Unreadable
	}
	format, err := chat.ReadFormat(ctx, text.Checkpoint)
	if err != nil {
		return nil, err
	}
	return json.Marshal(format)
}
