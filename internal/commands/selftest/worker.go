package selftest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/puppet"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

// soakRequests decode about twice the tokens that the soak's fault waits for.
const soakRequests = 800

// worker makes trials one after another, with references of its own.
type worker struct {
	suite      suites
	dir        string
	device     string
	references map[string]*engine.Server // by their weights, each started when it is first needed
	report     func(Trial)
}

func work(ctx context.Context, suite suites, dir, device string, queue <-chan []Trial, report func(Trial)) (err error) {
	w := worker{suite, dir, device, map[string]*engine.Server{}, report}
	defer func() {
		for _, reference := range w.references {
			err = errors.Join(err, reference.Close())
		}
	}()
	for job := range queue {
		if weights := job[0].weights(); w.references[weights] == nil {
			reference, err := startEngine(ctx, engine.Options{Weights: weights, Device: device})
			if err != nil {
				return err
			}
			w.references[weights] = reference
		}
		if err := w.do(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

func startEngine(ctx context.Context, options engine.Options) (*engine.Server, error) {
	options.Weights, options.Threads, options.CacheBytes = cmp.Or(options.Weights, canary.Name), 1, 256<<20
	return engine.Start(ctx, options)
}

func withEngine(ctx context.Context, options engine.Options, use func(url string) error) error {
	server, err := startEngine(ctx, options)
	if err != nil {
		return err
	}
	return errors.Join(use(server.URL()), server.Close())
}

// do gives each trial of a fault a new engine, as faults have state. A healthy engine serves
// all the levels, of which the later ones then find its cache warm.
func (w worker) do(ctx context.Context, job []Trial) error {
	if job[0].Fault.Name == "" {
		options := job[0].SetUp.options
		options.Device = w.device
		return withEngine(ctx, options, func(url string) error { return w.tryAll(ctx, job, url) })
	}
	for i := range job {
		err := withEngine(ctx, engine.Options{Weights: job[i].weights(), Fault: job[i].Fault.Name, Device: w.device}, func(url string) error { return w.tryAll(ctx, job[i:i+1], url) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (w worker) tryAll(ctx context.Context, trials []Trial, url string) error {
	var others sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	defer others.Wait()
	defer stop()
	if trials[0].SetUp.busy {
		others.Go(func() { keepBusy(ctx, url) })
	}
	for i := range trials {
		if err := w.try(ctx, &trials[i], url); err != nil {
			return fmt.Errorf("%s: %w", trials[i], err)
		}
		w.report(trials[i])
	}
	return nil
}

// try fills in the trial's outcome. On a faulty engine it stops at the first case that fails.
func (w worker) try(ctx context.Context, t *Trial, target string) error {
	address, err := url.Parse(target)
	if err != nil {
		return err
	}
	screen := newScreen(address, t.Level)
	server := httptest.NewServer(screen)
	defer server.Close()

	onPuppet, reference := t.weights() == puppet.Name, w.references[t.weights()].URL()
	suite, filters := w.suite.all, t.SetUp.cases
	if onPuppet {
		suite = w.suite.puppet
	}
	if t.Scenario != "" {
		suite, filters = slices.Concat(suite, w.suite.soak), []string{t.Scenario}
	}
	options := runner.Options{
		Targets: []runner.Target{{Name: "engine", URL: server.URL, Declared: t.declared()}}, Seed: t.Seed, Version: "selftest",
		Budget: runner.Budget{Requests: soakRequests},
		Dir:    filepath.Join(w.dir, fmt.Sprintf("%s%s-%s-%s-%d", t.Fault.Name, t.SetUp.Name, t.Scenario, t.Level, t.Seed)),
	}
	options.Targets[0].Declared.Dedicated = true // The engine was started for this trial.
	if options.Cases, err = scenarios.Select(suite, filters, nil); err != nil {
		return err
	}
	// Only the reference can write a puppet's scripts.
	if t.Level == WithReference || onPuppet {
		options.ReferenceURL = reference
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	var decisive oracles.Result
	options.Observe = func(event history.Event, results []oracles.Result) {
		if event.Exchange != nil {
			if tokens := int(screen.tokens.Swap(0)); event.Exchange.Resizes == 0 {
				t.Requests, t.Tokens = t.Requests+1, t.Tokens+tokens
			}
		}
		for _, result := range results {
			if decisive.Verdict == "" || result.Verdict.Outranks(decisive.Verdict) {
				decisive = result
			}
		}
		if decisive.Verdict == oracles.Fail && t.Fault.Name != "" {
			stop()
		}
	}
	if _, err := runner.Run(running, options); ctx.Err() != nil {
		return errors.Join(errors.New("interrupted"), os.RemoveAll(options.Dir))
	} else if err != nil && running.Err() == nil {
		return err
	}
	if t.SetUp.options.Draft == engine.DraftMTP && decisive.Verdict == oracles.Pass {
		if decisive, err = sameBits(ctx, target, reference, t.Seed); err != nil {
			return err
		}
	}
	t.Verdict, t.Decisive = decisive.Verdict, decisive
	// Every fault answers 200. An engine that breaks down instead would fail any scenario, and prove nothing of this one.
	if t.Fault.Name != "" && t.Verdict == oracles.Fail && decisive.Oracle == "well-formed" {
		t.Verdict = oracles.Error
	}
	if !t.AsExpected() {
		t.Dir = options.Dir
		return nil
	}
	return os.RemoveAll(options.Dir)
}
