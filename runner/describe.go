package runner

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/resume"
	"github.com/inferdiff/inferdiff/internal/wire/client"
	"github.com/inferdiff/inferdiff/scenarios"
)

// describe returns the description of the run, less what only its servers can tell.
func (o Options) describe() *history.Run {
	run := &history.Run{
		Format: history.Format, Version: o.Version, Started: time.Now(), Seed: o.Seed, Flags: o.Flags, Required: o.Required,
		MaxPromptTokens: o.MaxPromptTokens, Settings: o.settingsDigest(), Canary: o.Canary, HybridCanary: o.HybridCanary,
	}
	if o.Baseline != nil {
		run.Baseline = o.Baseline.Comparison(o.Cases)
	}
	for _, known := range o.KnownFailing {
		// A target that has no name goes by the shortest form of its URL.
		if url, err := client.PublicURL(known.Target); err == nil && strings.ContainsAny(known.Target, ":/") {
			known.Target = url
		}
		run.KnownFailing = append(run.KnownFailing, history.KnownFailure(known))
	}
	if o.Shard.Count > 0 {
		run.Shard, o.Cases = describeShard(o.Shard, o.Cases), o.Shard.Of(o.Cases)
	}
	for _, c := range o.Cases {
		plan := history.Plan{Scenario: c.Scenario, Name: c.Name, Siblings: c.Siblings, Rounds: c.Rounds, Digest: c.Digest(), Source: c.Source(), Traffic: c.Traffic()}
		for _, check := range c.Checks {
			plan.Checks = append(plan.Checks, history.Check(check))
		}
		run.Plan = append(run.Plan, plan)
	}
	return run
}

func describeShard(shard scenarios.Shard, all []scenarios.Case) *history.Shard {
	described := &history.Shard{Index: shard.Index, Count: shard.Count}
	var digests []byte
	for _, c := range all {
		described.Cases, digests = append(described.Cases, c.Name), fmt.Appendln(digests, c.Name, c.Digest())
	}
	described.Digest = history.ShortDigest(digests)
	return described
}

// settingsDigest covers what decides verdicts, besides the requests and the server.
func (o Options) settingsDigest() string {
	settings := []any{o.MaxPromptTokens, o.Required, o.Control, o.Record}
	// A launched reference that takes turns becomes a baseline of its name.
	if o.ReferenceServer != nil {
		url, _ := client.PublicURL(o.ReferenceServer.URL) // A launched one has none.
		settings = append(settings, cmp.Or(o.ReferenceServer.Name, url))
	} else if o.Baseline != nil {
		settings = append(settings, o.Baseline.Name)
	}
	for _, t := range o.Targets {
		settings = append(settings, t.Declared, t.Files, t.Against)
		if t.API != "" {
			settings = append(settings, t.API)
		}
	}
	for _, c := range o.Shard.Of(o.Cases) {
		settings = append(settings, c.Checks, c.Rounds)
	}
	return resume.SettingsDigest(settings)
}
