package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
	"github.com/inferdiff/inferdiff/reports"
	"github.com/inferdiff/inferdiff/runner"
)

func newReportCommand() *cobra.Command {
	var format string
	var files reportFiles
	formats := append([]string{"table"}, fileFormats...)
	cmd := &cobra.Command{
		Use:   "report RUN...",
		Short: "Write the report of stored runs as a table, JSON, JUnit, Markdown or HTML",
		Long: `Write the report of stored runs as a table, JSON, JUnit, Markdown or HTML.

A RUN is a run folder, or a folder of them. Shards are joined, and a missing one is an error.
Of several runs it reports the latest result of each case, with the trend and the first bad run.
It exits by the verdict, as run does.`,
		Example: `  inferdiff report inferdiff-runs/latest --format html > report.html
  inferdiff report shards/ --junit junit.xml
  inferdiff report nights/* --html trend.html`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if !slices.Contains(formats, format) {
				return badInput(fmt.Errorf("unknown --format %q%s", format, strictyaml.Suggest(format, formats)))
			}
			if err := checkFiles(cmd.Flags(), files.wanted(cmd.Flags())); err != nil {
				return badInput(err)
			}
			reader := &reportReader{illustrated: format == "html" || files.wantsHTML(), seen: map[string]bool{}}
			runs, err := reader.readAll(paths)
			if err != nil {
				return badInput(err)
			}
			for _, broken := range reader.unjoined {
				// One lost shard must not take the trend from every later night.
				if !broken.started.Before(reader.newest) {
					return badInput(broken.error)
				}
				fmt.Fprintln(cmd.ErrOrStderr(), "inferdiff: an earlier run is left out:", printable.Line(broken.Error()))
			}
			report := reports.Merge(runs)
			return exitBy(report, cmp.Or(writeReport(cmd, report, format, cmd.OutOrStdout()), files.write(cmd, report)))
		},
	}
	cmd.Flags().StringVar(&format, "format", "table", "the `format` for stdout: "+strings.Join(formats, ", "))
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	files.register(cmd.Flags())
	return cmd
}

// reportReader judges stored runs again, so that all of them are held to the same checks.
type reportReader struct {
	illustrated bool
	// seen has the folders' real paths, since "latest" is a link to another.
	seen map[string]bool
	// newest is the start of the latest whole run.
	newest   time.Time
	unjoined []brokenRun
}

type brokenRun struct {
	error
	started time.Time
}

// readAll returns a report for each run among the paths or below them. Shards that lie side by side are one run.
func (r *reportReader) readAll(paths []string) (runs []*reports.Report, _ error) {
	var shards []*reports.Report
	var starts []time.Time
	for _, path := range paths {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			return nil, fmt.Errorf("%s is not a run folder: %w", path, err)
		}
		if resolved, _ = filepath.Abs(resolved); r.seen[resolved] { // Without a working folder, the path was not found above.
			continue
		}
		r.seen[resolved] = true
		if below := foldersWithRuns(path); !isRun(path) && below != nil {
			more, err := r.readAll(below)
			if err != nil {
				return nil, err
			}
			runs = append(runs, more...)
			continue
		}
		report, run, err := r.read(path)
		switch {
		case err != nil:
			return nil, err
		case run.Shard != nil:
			shards, starts = append(shards, report), append(starts, run.Started)
		default:
			runs, r.newest = append(runs, report), latest(r.newest, run.Started)
		}
	}
	if shards == nil {
		return runs, nil
	}
	if joined, err := reports.JoinShards(shards); err == nil {
		runs, r.newest = append(runs, joined), latest(append(starts, r.newest)...)
	} else {
		r.unjoined = append(r.unjoined, brokenRun{err, latest(starts...)})
	}
	return runs, nil
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (r *reportReader) read(dir string) (_ *reports.Report, _ *history.Run, err error) {
	var outcome *runner.Outcome
	exhibits := reports.NewExhibits()
	if r.illustrated {
		outcome, err = judge.Review(dir, exhibits.Add)
	} else {
		outcome, err = judge.Stored(dir)
	}
	if err != nil {
		return nil, nil, err
	}
	report := reports.New(outcome.Run, outcome.Results, dir, programWords())
	report.Illustrate(exhibits)
	return report, outcome.Run, nil
}

func isRun(dir string) bool { return exists(filepath.Join(dir, "run.json")) }

// foldersWithRuns returns the folders in dir that are runs or hold some. Those of bisect hold other commits' runs, and are left out.
func foldersWithRuns(dir string) (folders []string) {
	entries, _ := os.ReadDir(dir) // What cannot be listed is then reported as no run folder.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() && !exists(filepath.Join(path, "trials.jsonl")) && (isRun(path) || foldersWithRuns(path) != nil) {
			folders = append(folders, path)
		}
	}
	return folders
}
