package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/commands/config"
	"github.com/inferdiff/inferdiff/internal/harness/baseline"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/runner"
)

// AddReference reads --reference: a baseline if there is such a file or folder, and else a server.
func (r *Run) AddReference() (err error) {
	switch word := r.setup.Reference; {
	case word == "":
		return nil
	case word == config.Engine:
		return errors.New("to have the bundled engine as the reference, pass --weights")
	case IsRecording(word):
		if r.Options.Baseline, err = baseline.Open(word); err == nil {
			r.allowForCanary(r.Options.Baseline)
			r.Options.Cases = r.Options.Baseline.AskAgain(r.Options.Cases)
		}
		return err
	case r.setup.Weights != "":
		return errors.New("--weights and a server as --reference are two references; --files checks the weights without loading them")
	}
	other := Run{setup: Setup{Config: r.setup.Config}, Options: runner.Options{Cases: r.Options.Cases}}
	if err := other.AddTargets([]string{r.setup.Reference}); err != nil {
		return fmt.Errorf("--reference: %w", err)
	}
	r.Options.ReferenceServer = &other.Options.Targets[0]
	// The server takes the place of the weights that targets name for themselves.
	clear(r.weightsOf)
	return nil
}

// IsRecording tells a baseline or a run folder from a server. It also takes a path that is not there, so that a mistyped one is not looked up as a host.
func IsRecording(word string) bool {
	if info, err := os.Stat(word); err == nil {
		// A folder of build outputs may well have a target's name.
		return !info.IsDir() || store.Holds(word) || !config.CouldBeName(word)
	}
	host, _, _ := strings.Cut(word, "/")
	return !strings.Contains(host, ":") && (strings.HasPrefix(filepath.Ext(word), ".json") || strings.Contains(word, "/") && (host == "" || exists(host)))
}

// CheckAgainst refuses --against unless the targets have one set of files.
func (r *Run) CheckAgainst() error {
	if distinct := slices.Compact(slices.Clone(r.weightsOf)); r.setup.Against != "" && r.setup.Files == "" && (len(distinct) > 1 || distinct[0] == "") {
		return errors.New("--against needs one set of files to compare; pass --weights or --files")
	}
	return nil
}

// StartEngines has start begin one reference for each set of weights. Stopping them is left to the caller.
func (r *Run) StartEngines(ctx context.Context, start func(engine.Options) (url string, _ error)) error {
	urls := map[string]string{"": ""}
	for i, weights := range r.weightsOf {
		target := &r.Options.Targets[i]
		target.Files, target.Against = r.setup.Files, r.setup.Against
		if _, started := urls[weights]; !started {
			url, startErr := start(engine.Options{Weights: weights, Threads: r.setup.Threads, Device: r.setup.Device, IsReference: true})
			switch {
			case startErr == nil:
			// Another server may well load what the engine refuses, and the run is there to show what comes of that.
			case errors.Is(startErr, checkpoint.ErrDamaged) && target.Name != config.Engine && (r.setup.Files == "" || r.setup.Files == weights):
				target.Files, target.ReferenceRefusal = weights, startErr
				continue
			case errors.Is(startErr, engine.ErrBadWeights) && !errors.Is(startErr, checkpoint.ErrDamaged) && isModel(ctx, weights):
				return fmt.Errorf("%w; %s", startErr, r.waysWithoutEngine())
			default:
				return startErr
			}
			urls[weights] = url
		}
		target.ReferenceURL = urls[weights]
	}
	if len(slices.Compact(slices.Clone(r.weightsOf))) == 1 {
		r.Options.ReferenceURL = urls[r.weightsOf[0]]
	}
	return nil
}

// isModel tells a path or a hub id that the engine cannot run from one that is mistyped.
func isModel(ctx context.Context, name string) bool {
	_, err := checkpoint.OpenText(ctx, name)
	return err == nil
}

// waysWithoutEngine follows a refusal of --weights, and leaves out the flags that were given.
func (r *Run) waysWithoutEngine() string {
	ways := "in place of --weights, --reference compares with a trusted server, or with a baseline from --save-baseline"
	if r.Options.Baseline != nil {
		ways = "without --weights, the baseline is the reference"
	}
	if r.setup.Files == "" {
		ways += ", and --files reads the model's chat format and checks its files for damage"
	}
	return ways
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
