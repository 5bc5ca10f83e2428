package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/apikey"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/internal/harness/lifecycle"
	"github.com/inferdiff/inferdiff/internal/harness/modelfiles"
	"github.com/inferdiff/inferdiff/internal/harness/reference"
	"github.com/inferdiff/inferdiff/internal/harness/scripting"
	"github.com/inferdiff/inferdiff/internal/wire/client"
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
	// API is chat, responses or messages: the one through which requests go, unless their steps name another. It defaults to chat.
	API string
	// KeyVariable is the environment variable with the API key. If it is "", a started server is sent none, the
	// run's only other target INFERDIFF_API_KEY, and its ReferenceServer INFERDIFF_REFERENCE_API_KEY.
	KeyVariable string
	// Headers go with every request to this server. Each is a line such as "X-Key: ${KEY}", with variables of the environment.
	Headers []string
	// Indirect marks a server that the user did not name for this run, as one from a stored run. It has no claim to those two keys.
	Indirect bool
	// ReferenceURL, if set, takes the place of the run's for this target.
	ReferenceURL string
	// Files is the path of the weights that the server loaded, for the checks that inspect them. It defaults to the
	// reference's. Against is what they should equal.
	Files, Against string
	// ReferenceRefusal is the error with which a reference refused Files as damaged. The run goes on without one if a
	// case is there to report the damage.
	ReferenceRefusal error
	// Declared holds the server to more than a probe can find out.
	Declared history.Declared
	// InProcess marks the bundled engine, which is known to batch requests and to share the cores well.
	InProcess bool

	isReference bool
}

type (
	// Starter starts a server and returns once it is ready. The context bounds only that wait.
	// What is written to log, until Stop returns, is kept in the run folder.
	Starter = lifecycle.Starter
	// Server is a server that a Starter has started.
	Server = lifecycle.Server
)

// target is a server as a run knows it.
type target struct {
	endpoint.Endpoint
	given     Target
	process   lifecycle.Supervisor
	reference reference.Reference
	scripter  *scripting.Scripter   // nil unless the model is a puppet
	files     *modelfiles.Inspected // nil if no case needs them, or there are none
	// recent has the latest requests, any of which may yet kill the server.
	recent []flight
	// erring is set if the server is given up only for answering everything with an error.
	erring bool

	// line has at most parallel requests in flight. peer is the server that is the reference, or nil.
	line     *line
	parallel int
	peer     *target
	capacity
	// lastRefusal is the message of one that load had no part in.
	lastRefusal string
	progress    Progress
}

// newTarget checks what was given. It contacts nothing.
func (o Options) newTarget(given Target) (*target, error) {
	t := &target{given: given, reference: reference.None, line: newLine(), parallel: o.Parallel, progress: o.Progress}
	t.Target = history.Target{Name: given.Name, Declared: given.Declared, FilesGiven: given.Files != "", Unprobed: true}
	if err := t.chooseAPIs(o.Cases); err != nil {
		return nil, err
	}
	if given.ReferenceRefusal != nil {
		if !slices.ContainsFunc(o.Cases, needsInspection) {
			return nil, given.ReferenceRefusal
		}
		t.ReferenceRefusal = "the reference " + given.ReferenceRefusal.Error()
	}
	key, err := o.keyFor(given)
	if err != nil {
		return nil, err
	}
	headers, stepSecrets, err := o.headersFor(given)
	if err != nil {
		return nil, err
	}
	t.KeyVariable = key.Variable
	for _, header := range headers {
		t.Headers = append(t.Headers, string(header.PublicOfTarget()))
	}
	connect := func(server Server) (err error) {
		t.LaunchDigest, t.recent = server.Digest, nil
		t.Client, err = client.New(client.Options{
			URL: server.URL, API: t.API, APIKey: key.Value, KeyAdvice: key.Advice, Timeout: o.Timeout, Headers: headers, Secrets: stepSecrets,
			OnWait: func(reason string, wait time.Duration) {
				o.Progress.Status(fmt.Sprintf("%s; waiting up to %s", reason, wait.Round(time.Second)))
			},
		})
		return err
	}
	if given.Start != nil {
		if given.Name == "" || given.URL != "" {
			return nil, errors.New("a target with Start needs a Name, and takes no URL")
		}
		t.process = lifecycle.Supervisor{Name: given.Name, Starter: given.Start, Started: connect, Progress: o.Progress}
		return t, nil
	}
	if err := connect(Server{URL: given.URL}); err != nil {
		return nil, err
	}
	t.Name, t.ChatURL = cmp.Or(given.Name, t.Client.URL()), t.Client.ChatURL()
	return t, nil
}

func (o Options) keyFor(given Target) (apikey.Key, error) {
	var all apikey.Servers
	for _, t := range o.Targets {
		all.Targets = append(all.Targets, t.forKey())
	}
	if o.ReferenceServer != nil {
		all.Reference = new(o.ReferenceServer.forKey())
	}
	return all.KeyFor(given.forKey())
}

func (t Target) forKey() apikey.Server {
	return apikey.Server{Name: t.Name, URL: t.URL, KeyVariable: t.KeyVariable, Launched: t.Start != nil, Indirect: t.Indirect}
}
