package reduce

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

// scriptTester runs scripts as scenarios, so that what it tests is what the user gets.
type scriptTester struct {
	options runner.Options
	check   history.Check
	// fresh is the number of new prompts that follow a script in each round.
	fresh   int
	scratch string
	// kept is a launched server that serves one run after another, or nil.
	kept *runner.Server
	// keeps is set while the failure is known to need no earlier request.
	keeps bool
}

// seen is one run of a script.
type seen struct {
	// result is the check's, or else the one that says why the case was cut short.
	result oracles.Result
	// worst speaks for all the checks, as the exit code does.
	worst  oracles.Result
	target history.Target
	// reference is nil if the run had none. sent has the requests as they went out.
	reference *history.Reference
	sent      script
	// missed counts the replies that are not the right answer or calls.
	missed int
}

func (st *scriptTester) onTarget(ctx context.Context, s script) (seen, error) {
	options := st.options
	if target := options.Targets[0]; target.Start != nil && st.keeps && !options.TakesTurns() {
		target.Start = st.keeping(target.Start)
		options.Targets = []runner.Target{target}
	} else if err := st.release(); err != nil {
		return seen{}, err
	}
	outcome, err := st.run(ctx, s, options)
	// A server that broke a reply may be dying, though its process has not ended yet.
	if outcome.result.Oracle == oracles.WellFormed && outcome.result.Verdict.Outranks(oracles.Inconclusive) {
		err = errors.Join(err, st.release())
	}
	return outcome, err
}

// referenceOptions make a target of the reference, if there is one that can be run beside the real target.
func (st *scriptTester) referenceOptions() (_ runner.Options, exists bool) {
	options := st.options
	switch url := options.Targets[0].ReferenceURL; {
	case url != "":
		options.Targets = []runner.Target{{Name: "reference", ReferenceURL: url, Start: func(context.Context, io.Writer) (runner.Server, error) {
			return runner.Server{URL: url, Stop: func() error { return nil }}, nil
		}}}
		return options, true
	case options.ReferenceServer != nil && options.ReferenceServer.Start == nil:
		return options.OnReference(), true
	}
	return options, false
}

// refusals counts the requests that the server turned down, though they were neither invalid nor optional.
func (s script) refusals() (count int) {
	for _, e := range s {
		if e.Response.Refused() && !e.Invalid && !e.Optional {
			count++
		}
	}
	return count
}

func (st *scriptTester) run(ctx context.Context, s script, options runner.Options) (outcome seen, _ error) {
	file, err := s.scenario("", st.check, st.fresh)
	if err != nil {
		return outcome, err
	}
	path := filepath.Join(st.scratch, "scenario.yaml")
	options.Dir = filepath.Join(st.scratch, "run")
	if err := errors.Join(os.WriteFile(path, file, 0o600), os.RemoveAll(options.Dir)); err != nil {
		return outcome, err
	}
	loaded, err := scenarios.Load("", []string{path}, oracles.Checks())
	if err != nil {
		return outcome, err
	}
	options.Cases, options.Progress = loaded[0].Cases, nil
	options.Observe = func(event history.Event, _ []oracles.Result) {
		if event.Exchange != nil {
			outcome.sent = append(outcome.sent, exchange{Exchange: *event.Exchange})
		}
	}
	ran, err := runner.Run(ctx, options)
	if err != nil {
		return outcome, err
	}
	outcome.target = ran.Run.Targets[0]
	c := &history.Case{Target: outcome.target}
	for _, e := range outcome.sent {
		if err := c.Add(history.Event{Exchange: &e.Exchange}); err != nil {
			return outcome, err
		}
	}
	for _, o := range oracles.Outcomes(c) {
		if o.Checkable() && o.Known && !o.Right {
			outcome.missed++
		}
	}
	overall := oracles.Overall(ran.Results)
	outcome.worst = ran.Results[slices.IndexFunc(ran.Results, func(r oracles.Result) bool { return r.Verdict == overall })]
	outcome.reference, outcome.result = ran.Run.ReferenceOf(outcome.target), ran.Results[0]
	if i := slices.IndexFunc(ran.Results, func(r oracles.Result) bool { return r.Oracle == st.check.Name }); i >= 0 {
		outcome.result = ran.Results[i]
	} else if outcome.result.Verdict == oracles.Fail {
		outcome.result.Verdict = oracles.Error // It broke in another way.
	}
	return outcome, nil
}

// keeping spares a large model from being loaded for each trial.
func (st *scriptTester) keeping(start runner.Starter) runner.Starter {
	starts := 0
	return func(ctx context.Context, _ io.Writer) (runner.Server, error) {
		if starts++; starts > 1 || st.kept != nil && st.kept.Ended != nil && st.kept.Ended(0) != "" {
			if err := st.release(); err != nil {
				return runner.Server{}, err
			}
		}
		if st.kept == nil {
			server, err := start(ctx, io.Discard)
			if err != nil {
				return server, err
			}
			st.kept = &server
		}
		server := runner.Server{URL: st.kept.URL, Stop: func() error { return nil }}
		// A run waits a moment for its server to end, which only a crash is worth.
		if st.check.Name == oracles.WellFormed {
			server.Ended = st.kept.Ended
		}
		return server, nil
	}
}

func (st *scriptTester) release() error {
	if st.kept == nil {
		return nil
	}
	defer func() { st.kept = nil }()
	return st.kept.Stop()
}
