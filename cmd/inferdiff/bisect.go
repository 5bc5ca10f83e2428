package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/internal/commands/bisect"
	"github.com/inferdiff/inferdiff/internal/system/launch"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/runner"
)

type bisectFlags struct {
	runFlags
	search          bisect.Options
	repo, good, bad string
	versions        []string
	firstParent     bool
}

func newBisectCommand() *cobra.Command {
	var f bisectFlags
	cmd := &cobra.Command{
		Use:   "bisect --good REVISION --bad REVISION --serve COMMAND",
		Short: "Find the commit or version that brought a failure, or its fix",
		Long: `Find the commit or version that brought a failure, or its fix.

It confirms both ends, and then builds, starts, tests and stops revisions between them, following one
failure of the bad end. Commits are built in a separate clone. Those that do not build or start,
or refuse what shows the failure, are skipped. A failure that comes and goes is tried until the answer is
sure. If the good end is the newer one, it finds the fix. After Ctrl-C, the same command resumes.

The last line ends with the commit's full hash, or the version.

Exit codes: 0 found, 2 bad usage or input, 3 not narrowed to one or the ends are not as said, 4 could not run.`,
		Example: `  inferdiff bisect --good v1.4 --bad HEAD --build 'make -j' --serve './server -m /models/m.gguf --port {port}' --filter tool-loss
  inferdiff bisect --versions 0.9,0.10,0.11,0.12 --serve 'docker run --rm -p {port}:8000 example/server:{version}'`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.repo, "repo", ".", "the git repository's `folder`, which is only read")
	flags.StringVar(&f.good, "good", "", "a `revision` without the failure")
	flags.StringVar(&f.bad, "bad", "", "a `revision` with the failure")
	flags.StringSliceVar(&f.versions, "versions", nil, "a `list` of versions or image tags, oldest first, in place of --repo")
	flags.BoolVar(&f.firstParent, "first-parent", false, "take a merged branch as one commit")
	flags.StringVar(&f.search.Build, "build", "", "the shell `command` that builds or installs a revision, whose name is "+bisect.Version)
	flags.StringVar(&f.search.Serve, "serve", "", "the shell `command` that serves it on "+launch.Port)
	flags.StringVar(&f.search.ReadyPath, "ready", "", "a `path` that answers with success once the server is ready (default any answer from /v1/models)")
	flags.DurationVar(&f.search.BuildTimeout, "build-timeout", 2*time.Hour, "skip a revision whose build takes longer")
	flags.DurationVar(&f.search.ReadyTimeout, "ready-timeout", launch.DefaultTimeout, "skip a revision that takes longer to start")
	flags.Float64Var(&f.search.Limits.Confidence, "confidence", 0.99, "stop when the answer has this `chance` of being right")
	flags.IntVar(&f.search.Limits.Patience, "patience", 15, "give up if the bad end does not fail in `N` trials")
	flags.IntVar(&f.search.Limits.Trials, "max-trials", 400, "stop after `N` trials, however unsure")
	f.register(flags)
	flags.Lookup("parallel").Usage = "have at most `N` requests in flight, for a failure that needs load (default 1)"
	flags.Lookup("out").Usage = "the `folder` for each trial's logs (default one in inferdiff-runs)"
	return cmd
}

func (f *bisectFlags) run(cmd *cobra.Command, _ []string) error {
	if err := f.complete(cmd.Context(), cmd.Flags()); err != nil {
		return badInput(err)
	}
	reporter := progress.New(cmd.ErrOrStderr())
	var conclusion *bisect.Conclusion
	err := withEngines(cmd.Context(), f.assembled, reporter, func() (err error) {
		f.search.Run = f.assembled.Options
		conclusion, err = bisect.Run(cmd.Context(), f.search)
		return err
	})
	reporter.Close()
	if _, unsettled := errors.AsType[bisect.Unsettled](err); unsettled {
		return &exitError{code: exitInconclusive, cause: err}
	}
	if _, input := errors.AsType[runner.InputError](err); input {
		return badInput(err)
	}
	if conclusion == nil {
		return err
	}
	if err := errors.Join(err, conclusion.Write(cmd.OutOrStdout())); err != nil || conclusion.Found() {
		return err
	}
	return &exitError{code: exitInconclusive}
}

func (f *bisectFlags) complete(ctx context.Context, flags *pflag.FlagSet) (err error) {
	search, listed := &f.search, flags.Changed("versions")
	switch limits := search.Limits; {
	case !strings.Contains(search.Serve, launch.Port):
		return fmt.Errorf("--serve needs the command that starts the server, with %s for its port", launch.Port)
	case search.ReadyPath != "" && !strings.HasPrefix(search.ReadyPath, "/"):
		return errors.New("--ready must start with a slash, like /health")
	case !(limits.Confidence >= 0.5 && limits.Confidence < 1):
		return errors.New("--confidence must be at least 0.5, and below 1")
	case min(limits.Patience, limits.Trials) < 1 || min(search.BuildTimeout, search.ReadyTimeout) <= 0:
		return errors.New("--patience, --max-trials, --build-timeout and --ready-timeout must be above 0")
	case listed && slices.ContainsFunc([]string{"repo", "first-parent"}, flags.Changed):
		return errors.New("--versions takes the place of --repo and --first-parent")
	case listed && !strings.Contains(search.Build+search.Serve, bisect.Version):
		return fmt.Errorf("put %s in --build or --serve, or every version would be the same", bisect.Version)
	case listed:
		search.Timeline, err = bisect.Versions(f.versions, f.good, f.bad)
	case f.good == "" || f.bad == "":
		return errors.New("give --good and --bad, or --versions")
	default:
		search.Timeline, err = bisect.Commits(ctx, f.repo, f.good, f.bad, f.firstParent)
	}
	if err != nil {
		return err
	}
	if err := f.begin(flags); err != nil {
		return err
	}
	return cmp.Or(f.assembled.Add(runner.Target{}), f.addReference(flags), bisect.CheckFolder(f.Out))
}
