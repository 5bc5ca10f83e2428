package puppet

import (
	"context"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/script"
)

// Is reports whether weights are marked as a puppet's. Of a hub id it fetches only the settings, and it leaves errors to the engine.
func Is(weights string) bool {
	if checkpoint.IsEmbedded(weights) {
		return weights == Name
	}
	text, err := checkpoint.OpenText(context.Background(), weights)
	if err != nil {
		return false
	}
	config, _ := text.ReadFile("config.json")
	_, marked := text.Metadata().Int(script.Setting + ".version")
	return marked || gjson.GetBytes(config, script.Setting).Exists()
}
