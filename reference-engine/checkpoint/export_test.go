package checkpoint

import (
	"context"
	"time"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/hub"
)

// ResolveHastily is Resolve with next to no pause between attempts.
func ResolveHastily(ctx context.Context, name string, progress func(file string, done, total int64)) (string, error) {
	return resolve(ctx, name, func() (hub.Settings, error) {
		settings, err := hub.SettingsFromEnvironment()
		settings.RetryDelay = time.Millisecond
		return settings, err
	}, progress)
}
