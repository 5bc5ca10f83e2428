// Package setup assembles a run from what a user asks for, on the command line or in a Ginkgo suite.
package setup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/internal/wire/client"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/reference-engine/miniature"
	"github.com/inferdiff/inferdiff/reference-engine/puppet"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Selection chooses scenarios and cases.
type Selection struct {
	// Suite is "core" if neither it nor Scenarios is set.
	Suite                   string
	Scenarios, Filter, Skip []string
	// forPuppet leaves out what needs a model's skill.
	forPuppet bool
}

// Load returns the chosen suite and the user's scenarios, before Filter and Skip.
func (s Selection) Load() ([]scenarios.Scenario, error) {
	if len(s.Scenarios) == 0 {
		s.Suite = cmp.Or(s.Suite, "core")
	}
	if s.forPuppet {
		return scenarios.LoadForPuppet(s.Suite, s.Scenarios, oracles.Checks())
	}
	return scenarios.Load(s.Suite, s.Scenarios, oracles.Checks())
}

// Setup is what the flags of "inferdiff run" with the same names say. A zero value is a flag that is not given.
type Setup struct {
	Selection
	Weights, Reference, Files, Against string
	Together                           bool
	Model, API, Config, KnownFailing   string
	Seed                               uint64
	MaxPromptTokens                    int
	Require, Declare, Header           []string
	Control                            string
	Timeout                            time.Duration
	Parallel                           int
	Budget                             runner.Budget
	Threads                            int
	// Device is "" for the CPU, where the flag's default is auto.
	Device string
	Out    string
}

// Flags returns the words that repeat a run, given a target, a seed and a case. They are in the order of their names,
// since a resumed run compares them with the stored ones.
func (s Setup) Flags() []string {
	// The words are stored and printed, so a password in a server's URL must not be among them.
	if strings.ContainsAny(s.Reference, "@?") && !IsRecording(s.Reference) {
		s.Reference, _ = client.PublicURL(s.Reference) // A bad URL is refused before anything is stored.
	}
	if s.Device == "auto" {
		s.Device = "" // It is the flag's default.
	}
	var headers []string
	for _, line := range s.Header {
		header, _ := secret.ParseHeader(line) // A bad one is refused before anything is stored.
		headers = append(headers, string(header.PublicOfTarget()))
	}
	values := map[string]any{
		"against": s.Against, "api": s.API, "config": s.Config, "control": s.Control, "declare": s.Declare, "device": s.Device,
		"duration": s.Budget.Duration, "every-request": s.Budget.EveryRequest, "files": s.Files, "known-failing": s.KnownFailing,
		"max-prompt-tokens": s.MaxPromptTokens, "model": s.Model, "parallel": s.Parallel, "reference": s.Reference, "requests": s.Budget.Requests,
		"require": s.Require, "scenarios": s.Scenarios, "suite": s.Suite, "threads": s.Threads, "timeout": s.Timeout,
		"together": s.Together, "weights": s.Weights, "header": headers,
	}
	words := []string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if reflect.ValueOf(values[name]).IsZero() {
			continue
		}
		switch value := values[name].(type) {
		case bool:
			words = append(words, "--"+name+"=true")
		case []string:
			for _, item := range value {
				words = append(words, "--"+name, item)
			}
		default:
			words = append(words, "--"+name, fmt.Sprint(value))
		}
	}
	return words
}

// Run is a run being assembled: its cases first, then its targets, its reference and last the engines.
type Run struct {
	Options runner.Options
	// Scenarios are those that the cases come from.
	Scenarios []scenarios.Scenario
	setup     Setup
	// weightsOf has, for each target, what its reference loads, or "".
	weightsOf []string
}

// WithoutCases begins a run for a caller that makes up its own cases.
func (s Setup) WithoutCases() *Run {
	return &Run{setup: s, Options: runner.Options{
		Model: s.Model, Seed: s.Seed, MaxPromptTokens: s.MaxPromptTokens, Budget: s.Budget, Timeout: s.Timeout, Parallel: s.Parallel,
		Together: s.Together, Control: s.Control, Dir: s.Out, Flags: s.Flags(), Canary: canaryDigest(), HybridCanary: hybridDigest(),
	}}
}

// Begin checks the set-up and loads its cases. Those depend on the weights, which named targets may bring.
func (s Setup) Begin(targets ...string) (_ *Run, err error) {
	switch {
	case s.MaxPromptTokens < 0 || s.Threads < 0 || s.Timeout < 0:
		return nil, errors.New("--max-prompt-tokens, --threads and --timeout cannot be negative")
	case s.API != "" && !slices.Contains(wire.APINames(), s.API):
		return nil, fmt.Errorf("unknown --api %q; expected chat, responses or messages", s.API)
	case !slices.Contains([]string{"", "int8", "bf16", "activations"}, s.Control):
		return nil, fmt.Errorf("unknown --control %q; expected int8, bf16 or activations", s.Control)
	}
	r := s.WithoutCases()
	o := &r.Options
	for _, name := range s.Require {
		if !slices.Contains(FeatureNames(), name) {
			return nil, fmt.Errorf("unknown feature %q for --require%s", name, strictyaml.Suggest(name, FeatureNames()))
		}
		o.Required = append(o.Required, history.Feature(name))
	}
	if s.forPuppet, err = s.hasOnly("puppet", puppet.Is, targets); err != nil {
		return nil, err
	}
	if r.Scenarios, err = s.Load(); err != nil {
		return nil, err
	}
	if random, err := s.hasOnly("miniature", miniature.Is, targets); err != nil {
		return nil, err
	} else if random {
		scenarios.ForMiniature(r.Scenarios)
	}
	if o.Cases, err = scenarios.Select(r.Scenarios, s.Filter, s.Skip); err != nil {
		return nil, err
	}
	if s.Budget != (runner.Budget{}) && !slices.ContainsFunc(o.Cases, func(c scenarios.Case) bool { return c.Soak }) {
		return nil, errors.New("--duration, --requests and --every-request are for a soak or a file of requests, and this run has none; add --suite soak")
	}
	if s.KnownFailing != "" {
		o.KnownFailing, err = scenarios.LoadKnownFailing(s.KnownFailing, o.Cases, oracles.Checks())
	}
	return r, err
}

// FeatureNames lists what can be required.
func FeatureNames() []string {
	var names []string
	for _, feature := range history.Features() {
		names = append(names, string(feature))
	}
	return names
}
