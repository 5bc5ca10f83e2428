package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/runner/internal/client"
)

// Target is a server to test: one that runs at URL, or one that Start starts.
type Target struct {
	URL string
	// Start is called before the target's first case, and the server is stopped after its last. It is
	// called again after a crash, and after a case that may have poisoned the server and did not pass.
	Start Starter
	// Name is how the command line asks for the target. It defaults to the URL, and Start needs one.
	Name string
	// Model is the name sent in requests, unless the run has one.
	Model string
	// KeyVariable is the environment variable with the API key. If it is "", a started server is sent none, the
	// run's only other target INFERDIFF_API_KEY, and its Peer INFERDIFF_REFERENCE_API_KEY.
	KeyVariable string
	// Indirect marks a server that the user did not name for this run, as one from a stored run. It has no claim to those two keys.
	Indirect bool
	// ReferenceURL, if set, takes the place of the run's for this target.
	ReferenceURL string
	// Files is the path of the weights that the server loaded, for the checks that inspect them. It defaults to the
	// reference's. Against is what they should equal, as in integrity.InspectOptions.
	Files, Against string
	// ReferenceRefusal is the error with which a reference refused Files as damaged. The run goes on without one if a
	// case is there to report the damage.
	ReferenceRefusal error
	// Declared holds the server to more than a probe can find out.
	Declared history.Declared
}

// PublicURL checks a server's URL, and returns it in its shortest form and without credentials.
func PublicURL(url string) (string, error) {
	c, err := client.New(client.Options{URL: url})
	if err != nil {
		return "", err
	}
	return c.URL(), nil
}

// target is a server as a run knows it.
type target struct {
	history.Target
	life
	given   Target
	key     apiKey
	client  *client.Client
	witness witness    // nil without a reference
	referee *referee   // nil unless that is the bundled engine
	files   *inspected // nil if no case needs them, or there are none
	// gone is why the server is no longer worth asking, as words to follow "the server", or "".
	gone string
	// form is how our own questions must be worded, and template the chat template that the server reports.
	form     client.Form
	template string
	// probes are the questions from before the first case.
	probes []history.Probe
	// noTools is why requests with tools would test nothing, or "".
	noTools string
	// noReasoning is a request field that keeps the model from reasoning, as a name and JSON, if one is known.
	noReasoning [2]string
	// returnsIDs and streamsIDs say that return_token_ids works, unstreamed and streamed.
	returnsIDs, streamsIDs bool
	// readsCounters is set for as long as the server's counters of drafts are worth reading.
	readsCounters bool
	// bypass is nil if no field is known to keep a request from the prefix cache.
	bypass *bypass
}

// newTarget checks what was given. It contacts nothing.
func (o Options) newTarget(given Target) (_ *target, err error) {
	t := &target{given: given, Target: history.Target{Name: given.Name, Declared: given.Declared, Unprobed: true}}
	if given.ReferenceRefusal != nil {
		if !slices.ContainsFunc(o.Cases, needsInspection) {
			return nil, given.ReferenceRefusal
		}
		t.ReferenceRefusal = "the reference " + given.ReferenceRefusal.Error()
	}
	if t.key, err = o.keyFor(given); err != nil {
		return nil, err
	}
	t.KeyVariable = t.key.variable
	if given.Start != nil {
		if given.Name == "" || given.URL != "" {
			return nil, errors.New("a target with Start needs a Name, and takes no URL")
		}
		return t, nil
	}
	if t.client, err = o.newClient(t, given.URL); err != nil {
		return nil, err
	}
	t.Name, t.ChatURL = cmp.Or(given.Name, t.client.URL()), t.client.ChatURL()
	return t, nil
}

func (o Options) newClient(t *target, url string) (*client.Client, error) {
	options := client.Options{URL: url, APIKey: t.key.value, KeyAdvice: t.key.advice, Timeout: o.Timeout}
	options.OnWait = func(reason string, wait time.Duration) {
		o.Progress.Status(fmt.Sprintf("%s; waiting up to %s", reason, wait.Round(time.Second)))
	}
	return client.New(options)
}

// meet finds out what a running server and its model can do.
func (s *session) meet(ctx context.Context, t *target) error {
	s.Progress.Status("probing " + t.Name)
	err := t.probe(ctx, cmp.Or(s.Model, t.given.Model))
	if errors.Is(err, client.ErrChooseModel) {
		return InputError{err}
	}
	if err == nil {
		err = s.learnAbilities(ctx, t)
	}
	t.Unprobed = err != nil
	return err
}

func (t *target) probe(ctx context.Context, model string) error {
	found, err := t.client.Probe(ctx, model)
	t.Model, t.Server, t.Version, t.Settings = found.Model, found.Server, found.Version, found.Settings
	t.Streaming, t.Usage, t.StreamUsage = found.Streaming, found.Usage, found.StreamUsage
	t.Logprobs, t.StreamLogprobs, t.TopLogprobs, t.LogprobsRefusal = found.Logprobs, found.StreamLogprobs, found.TopLogprobs, found.LogprobsRefusal
	t.TokenIDs, t.ContextLength = found.TokenIDs || found.MetaInfo && found.Logprobs, found.ContextLength
	t.returnsIDs, t.streamsIDs, t.MetaInfo = found.TokenIDs, found.StreamTokenIDs, found.MetaInfo
	t.form, t.template = found.Form, found.Template
	for _, probe := range found.Probes {
		t.probes = append(t.probes, history.Probe{Request: probe.Request, Response: recorded(probe.Response)})
	}
	t.Streaming = t.Streaming && !t.Declared.Lacks(string(history.FeatureStreaming))
	t.Logprobs = t.Logprobs && !t.Declared.Lacks(string(history.FeatureLogprobs))
	t.DraftCounters, t.readsCounters = found.DraftCounters, found.DraftCounters
	t.Precision = history.Precision{Quantization: found.Quantization, Parameters: found.Parameters, TensorBytes: found.TensorBytes}
	return err
}

// contextLength is 0 if it is not known.
func (t *target) contextLength() int { return cmp.Or(t.Declared.ContextLength, t.ContextLength) }

func recorded(response client.Response) history.Response {
	record := history.Response{
		Status: response.Status, ContentType: response.ContentType, Body: response.Body,
		Started: response.Started, FirstByte: response.FirstByte, Elapsed: response.Elapsed, Retries: response.Retries,
	}
	if f := response.Failure; f != nil {
		// A server that never ends a reply would otherwise fill the disk, and its start is evidence enough.
		const mostKept = 1 << 20
		if len(record.Body) > mostKept {
			record.Body = slices.Clone(record.Body[:mostKept])
		}
		record.Failure = &history.Failure{Kind: string(f.Kind), Message: f.Message, ByServer: f.Kind == client.Dropped || f.Kind == client.TooLarge}
	}
	return record
}
