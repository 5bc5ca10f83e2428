package bisect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/system/launch"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/reports"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Version stands for the revision's name in the commands that build and serve it.
const Version = "{version}"

// revisionTester builds, starts, tests and stops revisions.
type revisionTester struct {
	Options
	// clone is "" until a commit is checked out, and always for versions.
	clone string
	built string
}

// try makes one trial, and keeps its logs in dir.
func (rt *revisionTester) try(ctx context.Context, revision int, cases []string, dir string) (trial, error) {
	t := trial{Revision: rt.Timeline.Revisions[revision].Name}
	// An interrupted trial has left a part of a run there.
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o777)); err != nil {
		return t, err
	}
	if rt.built != t.Revision {
		rt.Run.Progress.Status("building " + rt.Timeline.label(revision))
		var err error
		if t.Problem, err = rt.build(ctx, t.Revision, filepath.Join(dir, "build.log")); err != nil || t.Problem != "" {
			return t, err
		}
	}
	options, target := rt.Run, rt.Run.Targets[0]
	serve := rt.command(rt.Serve, t.Revision)
	serve.ReadyPath, serve.Timeout = rt.ReadyPath, rt.ReadyTimeout
	target.Name, target.Start = rt.Timeline.label(revision), func(ctx context.Context, log io.Writer) (runner.Server, error) {
		server, err := serve.Start(ctx, log)
		if err != nil {
			return runner.Server{}, err
		}
		return runner.Server{URL: server.URL(), Stop: server.Stop, Ended: server.Ended}, nil
	}
	options.Targets, options.Dir, options.Progress = []runner.Target{target}, dir, statusOnly{options.Progress}
	if cases != nil {
		options.Cases = slices.DeleteFunc(slices.Clone(options.Cases), func(c scenarios.Case) bool { return !slices.Contains(cases, c.Name) })
	}
	outcome, err := runner.Run(ctx, options)
	if _, untestable := errors.AsType[runner.StartError](err); err != nil && !untestable {
		return t, err
	}
	if outcome == nil {
		t.Problem = err.Error()
		return t, nil
	}
	report := reports.New(outcome.Run, outcome.Results, dir, nil)
	for i, result := range report.Results {
		if result.Known != "" {
			result.Verdict = oracles.Skipped
		}
		t.Findings = append(t.Findings, Finding{result.Case, result.Oracle, result.Verdict, result.Summary})
		report.Results[i].Repeat = "" // No target has the revision's name.
	}
	return t, report.Save()
}

// build's problem is the revision's fault, and its error is not.
func (rt *revisionTester) build(ctx context.Context, revision, logPath string) (problem string, err error) {
	rt.built = ""
	if repository := rt.Timeline.repository; repository != nil {
		if rt.clone == "" {
			if rt.clone, err = os.MkdirTemp("", "inferdiff-bisect-"); err != nil {
				return "", err
			}
			if err := repository.addClone(ctx, rt.clone); err != nil {
				return "", err
			}
		}
		if err := checkOut(ctx, rt.clone, revision); err != nil {
			return "", err
		}
	}
	if rt.Build != "" {
		log, err := os.Create(logPath)
		if err != nil {
			return "", err
		}
		command := rt.command(rt.Build, revision)
		command.Timeout = rt.BuildTimeout
		failure, err := command.Finish(ctx, log)
		if err := errors.Join(err, log.Close()); err != nil {
			return "", err
		}
		if failure != "" {
			return fmt.Sprintf("its build failed (%s); %s ends: %s", failure, logPath, strings.Join(launch.Tail(logPath, 1), "")), nil
		}
	}
	rt.built = revision
	return "", nil
}

func (rt *revisionTester) command(line, revision string) launch.Command {
	return launch.Command{Words: launch.Shell(strings.ReplaceAll(line, Version, revision)), Dir: rt.clone, Env: environment()}
}

func (rt *revisionTester) close() error {
	if rt.clone == "" {
		return nil
	}
	return os.RemoveAll(rt.clone)
}

// statusOnly keeps each case's line out of a search's progress.
type statusOnly struct{ runner.Progress }

func (s statusOnly) Println(text string) { s.Status(text) }
