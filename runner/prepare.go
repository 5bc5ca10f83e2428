package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/internal/harness/modelfiles"
	"github.com/inferdiff/inferdiff/internal/harness/probe"
	"github.com/inferdiff/inferdiff/internal/harness/reference"
	"github.com/inferdiff/inferdiff/internal/harness/runerr"
	"github.com/inferdiff/inferdiff/internal/harness/scripting"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// prepare gets to know the references and the servers that already run, so that a wrong URL shows at once.
func (s *session) prepare(ctx context.Context) (err error) {
	o, shared := s.options, reference.None
	if o.ReferenceServer != nil {
		if shared, err = s.connectReferenceServer(ctx); err != nil {
			return err
		}
		s.run.Reference = shared.Describe()
	}
	// Targets on the same weights share the engine's work.
	engines := map[string]reference.Reference{}
	for _, given := range o.Targets {
		t, err := s.newTarget(given)
		if err != nil {
			return runerr.Input(err)
		}
		switch url := cmp.Or(given.ReferenceURL, o.ReferenceURL); {
		case url != "":
			if engines[url] == nil {
				if engines[url], err = reference.Engine(ctx, url, o.Control); err != nil {
					return err
				}
			}
			if t.reference = engines[url]; url == o.ReferenceURL {
				s.run.Reference = t.reference.Describe()
			} else {
				t.Reference = t.reference.Describe()
			}
		case o.ReferenceServer == nil && o.Baseline != nil:
			t.reference = reference.Baseline(o.Baseline)
			t.Reference = t.reference.Describe()
		default:
			t.reference, t.peer = shared, s.referenceServer
		}
		if engine := t.reference.Abilities().Puppet; engine != nil {
			t.scripter = scripting.New(engine)
		}
		if err := s.learnChatFormat(ctx, t); err != nil {
			return err
		}
		if given.Start == nil {
			if err := s.probe(ctx, t); err != nil {
				return err
			}
		}
		s.targets, s.run.Targets = append(s.targets, t), append(s.run.Targets, t.Target)
	}
	return nil
}

func (s *session) newTarget(given Target) (*target, error) {
	o := s.options
	o.Cases = s.cases
	t, err := o.newTarget(given)
	if err == nil {
		t.process.Folder = s.makeFolder
	}
	return t, err
}

func (s *session) makeFolder() (_ string, err error) {
	s.dir, err = store.MakeFolder(s.dir, s.run.Started)
	return s.dir, err
}

// connectReferenceServer starts the server if it is ours to start. The caller must stop it.
func (s *session) connectReferenceServer(ctx context.Context) (_ reference.Reference, err error) {
	if s.referenceServer, err = s.newTarget(s.options.referenceServer()); err != nil {
		return nil, err
	}
	t := s.referenceServer
	if t.given.Start != nil {
		if err := t.process.Start(ctx); err != nil {
			t.process.Stop()
			return nil, t.process.WithLogTail(fmt.Errorf("the reference, %s, did not start: %w", t.Name, err))
		}
	}
	s.options.Progress.Status("probing " + t.Name)
	return reference.Server(ctx, &t.Endpoint, cmp.Or(t.given.Model, s.options.Model))
}

func (s *session) probe(ctx context.Context, t *target) error {
	s.options.Progress.Status("probing " + t.Name)
	t.KeepsDefaults = s.options.Baseline != nil && !s.options.Baseline.Neutral
	err := t.reviewProbes(ctx, probe.Target(ctx, &t.Endpoint, cmp.Or(s.options.Model, t.given.Model), t.reference, s.cases))
	described := t.reference.Describe()
	t.Dated = err == nil && described != nil && described.Server != nil && probe.PrintsDate(ctx, &t.Endpoint)
	return err
}

// learnChatFormat takes the model's chat format from the reference, or else from the target's files.
func (s *session) learnChatFormat(ctx context.Context, t *target) (err error) {
	if can := t.reference.Abilities(); can.HasModel || t.given.Files == "" {
		t.ChatFormat = can.ChatFormat
		return nil
	}
	var noWeights bool
	if t.ChatFormat, noWeights, err = modelfiles.ChatFormat(ctx, t.given.Files, s.options.Progress); noWeights && t.given.Against == "" {
		t.given.Files = "" // There is nothing to inspect.
	}
	return err
}

func needsInspection(c scenarios.Case) bool {
	return slices.ContainsFunc(c.Checks, func(check scenarios.Check) bool { return oracles.NeedsInspection(check.Name) })
}

// inspectFiles reads the references' files, for their hashes, and any others that a case will ask about. Each is read once.
func (s *session) inspectFiles(ctx context.Context) (err error) {
	inspector := modelfiles.Inspector{}
	wanted := slices.ContainsFunc(s.cases, needsInspection)
	for _, t := range s.targets {
		path := t.given.Files
		if t.reference.Abilities().HasModel {
			described, against := t.reference.Describe(), ""
			if path == "" || modelfiles.Same(path, described.Path) {
				path = described.Path
			}
			if wanted && path == described.Path {
				against = t.given.Against
			}
			own, err := inspector.Inspect(ctx, described.Path, against, s.options.Progress)
			if err != nil {
				return err
			}
			if described.Files == nil && own.Damage.Count > 0 {
				s.options.Progress.Println("the reference's weights are damaged, so do not trust what it lets pass: " + own.Damage.First[0].Text)
			}
			described.Files = own.Files
		}
		if path != "" && wanted {
			if t.files, err = inspector.Inspect(ctx, path, t.given.Against, s.options.Progress); err != nil {
				return err
			}
		}
		if t.given.ReferenceRefusal != nil && (t.files == nil || t.files.Damage.Count == 0) {
			return runerr.Input(t.given.ReferenceRefusal)
		}
	}
	return nil
}
