// Package specs turns inferdiff's scenarios into Ginkgo specs. docs/ginkgo.md has an example.
package specs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/onsi/ginkgo/v2"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/setup"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/scenarios"
)

const label = "inferdiff"

type (
	// Declared holds a server to more than a probe can find out.
	Declared = history.Declared
	// Feature is something that a check needs, such as "tools" or "logprobs".
	Feature = history.Feature
)

// Options says what to run, and on what. Most are the flags of "inferdiff run" with the same names.
type Options struct {
	// Target returns the server's URL. It is called within each spec, so a BeforeSuite may start the server.
	Target func() string
	Model  string
	// API is chat, responses or messages.
	API string
	// Declared holds the server to more than a probe can find out.
	Declared Declared

	// Weights is what the bundled engine loads to be the reference: a path, a hub id or "canary".
	Weights string
	// Reference, in place of Weights, returns the URL of a server to trust.
	Reference func() string
	// KeyVariable and ReferenceKeyVariable hold the servers' API keys, in place of INFERDIFF_API_KEY and INFERDIFF_REFERENCE_API_KEY.
	KeyVariable, ReferenceKeyVariable string

	// Suite is "core" if neither it nor Scenarios is set.
	Suite        string
	Scenarios    []string
	Filter, Skip []string
	KnownFailing string
	// Seed is 1 if it is 0.
	Seed            uint64
	MaxPromptTokens int
	Require         []Feature
	// Out is where the run folders of specs that do not pass are kept. The default is the temporary folder.
	Out string
}

// Shared has one process start a server before the suite, and returns a function that gives its URL in every process of
// "ginkgo -p". It is the suite's SynchronizedBeforeSuite. start should stop the server with DeferCleanup.
func Shared(start func(ctx context.Context) (url string)) func() string {
	var url string
	ginkgo.SynchronizedBeforeSuite(
		func(ctx context.Context) []byte { return []byte(start(ctx)) },
		func(shared []byte) { url = string(shared) },
	)
	return func() string { return url }
}

// Describe adds a container with a spec for each case. Specs are labelled with their scenario and its suite, or
// "custom". The arguments are Ginkgo's decorators for the container.
func Describe(text string, options Options, decorators ...any) bool {
	return ginkgo.Describe(text, slices.Concat(decorators, []any{ginkgo.Offset(1), ginkgo.Label(label), func() {
		s, err := newSuite(options)
		if err != nil {
			ginkgo.Fail("inferdiff: " + err.Error())
		}
		for _, c := range scenarios.InRunOrder(s.base.Options.Cases) {
			marks := []any{ginkgo.Label(s.suiteOf[c.Scenario], c.Scenario)}
			// These could spoil the specs that run beside them, or be spoilt by them.
			if c.MayPoison || c.Flushes() || c.Soak || slices.ContainsFunc(c.Checks, func(check scenarios.Check) bool { return check.Name == "steady-drafts" || check.Name == "head-drafts" }) {
				marks = append(marks, ginkgo.Serial)
			}
			ginkgo.It(c.Name, append(marks, func(ctx context.Context) { s.run(ctx, c) })...)
		}
	}})...)
}

type suite struct {
	Options
	// base has the cases, and no target yet.
	base    *setup.Run
	suiteOf map[string]string
}

func newSuite(o Options) (*suite, error) {
	switch {
	case o.Target == nil:
		return nil, errors.New("the options need a Target")
	case o.Weights != "" && o.Reference != nil:
		return nil, errors.New("the options have two references, Weights and Reference")
	}
	base, err := o.setup().Begin()
	if err != nil {
		return nil, err
	}
	s := &suite{Options: o, base: base, suiteOf: map[string]string{}}
	for _, scenario := range base.Scenarios {
		s.suiteOf[scenario.Name] = cmp.Or(scenario.Suite, "custom")
	}
	return s, nil
}

func (o Options) setup() setup.Setup {
	s := setup.Setup{
		Selection: setup.Selection{Suite: o.Suite, Scenarios: o.Scenarios, Filter: o.Filter, Skip: o.Skip},
		Weights:   o.Weights, Model: o.Model, API: o.API, KnownFailing: o.KnownFailing, Seed: cmp.Or(o.Seed, 1), MaxPromptTokens: o.MaxPromptTokens,
	}
	for _, feature := range o.Require {
		s.Require = append(s.Require, string(feature))
	}
	return s
}

// engines are the process's references by their weights. They serve until it ends, since a suite has only one AfterSuite.
var engines sync.Map

func engineFor(ctx context.Context, options engine.Options) (string, error) {
	if url, running := engines.Load(options.Weights); running {
		return url.(string), nil
	}
	server, err := engine.Start(ctx, options)
	if err != nil {
		return "", err
	}
	engines.Store(options.Weights, server.URL())
	return server.URL(), nil
}
