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
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/scenarios"
)

const label = "inferdiff"

// Options says what to run, and on what. Most are the flags of "inferdiff run" with the same names.
type Options struct {
	// Target returns the server's URL. It is called within each spec, so a BeforeSuite may start the server.
	Target func() string
	Model  string
	// Declared holds the server to more than a probe can find out.
	Declared history.Declared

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
	Require         []history.Feature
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
		for _, c := range scenarios.InRunOrder(s.cases) {
			marks := []any{ginkgo.Label(s.suiteOf[c.Scenario], c.Scenario)}
			// These could spoil the specs that run beside them, or be spoilt by them.
			if c.MayPoison || c.Flushes() || c.Soak || slices.ContainsFunc(c.Checks, func(check scenarios.Check) bool { return check.Name == "steady-drafts" }) {
				marks = append(marks, ginkgo.Serial)
			}
			ginkgo.It(c.Name, append(marks, func(ctx context.Context) { s.run(ctx, c) })...)
		}
	}})...)
}

type suite struct {
	Options
	cases   []scenarios.Case
	suiteOf map[string]string
	known   []scenarios.KnownFailure
}

func newSuite(o Options) (*suite, error) {
	switch {
	case o.Target == nil:
		return nil, errors.New("the options need a Target")
	case o.Weights != "" && o.Reference != nil:
		return nil, errors.New("the options have two references, Weights and Reference")
	case len(o.Scenarios) == 0:
		o.Suite = cmp.Or(o.Suite, "core")
	}
	for _, feature := range o.Require {
		if !slices.Contains(history.Features(), feature) {
			return nil, errors.New("the options require an unknown feature, " + string(feature))
		}
	}
	o.Seed = cmp.Or(o.Seed, 1)
	s := &suite{Options: o, suiteOf: map[string]string{}}
	loaded, err := scenarios.Load(o.Suite, o.Scenarios, oracles.Checks())
	if err != nil {
		return nil, err
	}
	for _, scenario := range loaded {
		s.suiteOf[scenario.Name] = cmp.Or(scenario.Suite, "custom")
	}
	if s.cases, err = scenarios.Select(loaded, o.Filter, o.Skip); err == nil && o.KnownFailing != "" {
		s.known, err = scenarios.LoadKnownFailing(o.KnownFailing, s.cases, oracles.Checks())
	}
	return s, err
}

// engines are the process's references by their weights. They serve until it ends, since a suite has only one AfterSuite.
var engines sync.Map

func engineFor(ctx context.Context, weights string) (string, error) {
	if url, running := engines.Load(weights); running {
		return url.(string), nil
	}
	server, err := engine.Start(ctx, engine.Options{Weights: weights})
	if err != nil {
		return "", err
	}
	engines.Store(weights, server.URL())
	return server.URL(), nil
}
