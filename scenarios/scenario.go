// Package scenarios loads scenario files, expands their matrices into cases, and turns a case
// and a seed into requests. It holds the built-in suites. docs/scenarios.md describes the format.
package scenarios

import (
	"encoding/json"

	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/scenarios/internal/tasks"
	"github.com/inferdiff/inferdiff/scenarios/internal/traffic"
)

// Format is the version of the scenario file format.
const Format = 2

// Scenario is a named group of cases.
type Scenario struct {
	Name        string
	Description string
	// Suite is core, contract, soak or puppet, or "" for a user's own.
	Suite string
	Cases []Case

	order int // Scenarios run from the lowest to the highest.
}

// Case is one cell of a scenario's matrix: steps to run and checks to judge them by.
type Case struct {
	Scenario string
	// Name is the scenario's name followed by the cell's labels, joined by slashes.
	Name   string
	Checks []Check
	// Rounds is how often the steps may run, on fresh values, while a check asks for more.
	Rounds int
	// Soak is set for a case whose rounds go on until a budget is spent, and are judged one by one.
	Soak bool
	// Siblings counts the scenario's cases, this one included. They share one false-alarm budget.
	Siblings int
	// NeedsReference is set for a case that is not worth running without one.
	NeedsReference bool
	// In a run on a miniature, a built-in case NeedsSkill, or else is Unskilled: no reply to it is right or wrong.
	NeedsSkill, Unskilled bool
	// Independent is set if no request depends on what the server was sent before, so that several may be in flight.
	Independent bool
	// MayPoison is set for a case with long prompts or order: last, which may leave a faulty server damaged.
	MayPoison bool

	steps   []step
	source  string
	earlier earlierQuestions
	traffic *traffic.File
	order   int // its scenario's
	// scriptable marks a built-in case that needs no more of a model than a known reply.
	scriptable bool
	implied    int // how many of Checks, at their end, the file does not list
}

// Check names an oracle and gives its options, defaults included.
type Check struct {
	Name    string
	Options json.RawMessage
	// Subject marks the check that the case is about. If it is skipped, so is the case.
	Subject bool
	// Steps is set for a known-answer that the file does not list, and names the steps whose answers imply it.
	Steps []string
}

// Checks tells the loader which checks exist. Each entry returns a pointer to a struct of
// that check's options, set to their defaults and named by json tags.
type Checks map[string]func() any

// Request is one request of a case.
type Request struct {
	Step string
	// Variant tells apart the requests of a step with `each`, by the labels of their values.
	Variant string
	Body    []byte
	// Answer is what a right reply holds, or "" if nobody knows. If Exact, it holds nothing else.
	Answer string
	Exact  bool
	// Calls are the tool calls of a right reply. Nil means that nobody knows, and empty that there are none.
	Calls []Call
	// Cut is set if max_tokens is meant to cut the reply.
	Cut bool
	// Optional marks a request that a server need not support.
	Optional bool
	// Sentinel marks an easy request that shows the server's health around the harder ones.
	Sentinel bool
	// Logprobs asks the runner to add whatever makes this server give logprobs and token ids.
	Logprobs bool
	// PaddedTo is the number of tokens that filler brings the prompt up to, or 0.
	PaddedTo int
	// Literal is set when the user wrote the messages, so the body is theirs to the letter.
	Literal bool
	// FillsContext is set when the padding is a share of the server's context.
	FillsContext bool
	// Secrets are random values in the prompt, which no reply to a prompt without them can know.
	Secrets []string
	Delivery

	// Route is set for a raw request. Its Body is JSON, unless it IsText.
	Route   *Route
	IsText  bool
	Headers []secret.Header
	// Expect is the JSON of a list of assertions about the reply, or nil.
	Expect []byte
	// After is set if the messages go on from an earlier reply, so that Body lacks them.
	After *Continuation
	// Captures are the values from earlier replies that Filled takes, by name.
	Captures map[string]Capture
}

// Call is a tool's Name, and its Arguments as the text of a JSON object.
type Call = tasks.Call

// Task describes a kind of generated conversation.
type Task struct{ Name, Description string }

// Tasks lists the tasks that a step can name.
func Tasks() []Task {
	var list []Task
	for _, kind := range tasks.Kinds() {
		list = append(list, Task{kind.Name, kind.Description})
	}
	return list
}
