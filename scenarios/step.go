package scenarios

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
	"github.com/inferdiff/inferdiff/scenarios/internal/tasks"
)

// step is one request, sent repeat times. A step with `each` in the file becomes several of these.
type step struct {
	name, variant string
	// draw names the random values. Steps with the same draw hold the same conversation.
	draw     string
	fields   []field
	task     tasks.Task
	system   bool
	pad      padding
	answer   string
	exact    bool
	secrets  []string
	calls    []Call
	say      *Say
	repeat   int
	sentinel bool
	optional bool
	logprobs bool
	// cut says that the reply is not meant to reach its answer.
	cut bool
	// expectsDespiteCut is set when the answer or the calls were written for the reply as it is cut.
	expectsDespiteCut bool
	// chance is that of being sent in a round, or 0 for always.
	chance   float64
	delivery Delivery

	raw     *rawRequest
	after   *Continuation
	headers []secret.Header
	// expect has the assertions that are written, and owed those that later steps rely on.
	expect, owed []assertion
	mustErr      bool
	// captured has the late variables that the step may use.
	captured map[string]Capture
}

// padding brings a task's prompt up to a length.
type padding struct {
	Tokens int `json:"tokens" range:"0,1e6"`
	// Context gives the length as a share of the server's context, in place of Tokens.
	Context float64 `json:"context" range:"0,2"`
	In      string  `json:"in" oneof:"user,system"`
	// Fresh padding is new in each round, so that its first use finds the server's cache cold.
	// Other padding is shared by the whole run, so that servers pay for it once.
	Fresh bool `json:"fresh"`
}

type stepFields struct {
	Name     string           `json:"name"`
	Request  *strictyaml.Node `json:"request"`
	Task     *strictyaml.Node `json:"task"`
	Again    string           `json:"again"`
	System   bool             `json:"system"`
	Pad      *strictyaml.Node `json:"pad"`
	Answer   string           `json:"answer"`
	Exact    bool             `json:"exact"`
	Secrets  *strictyaml.Node `json:"secrets"`
	Calls    *strictyaml.Node `json:"calls"`
	Say      *strictyaml.Node `json:"say"`
	Each     *strictyaml.Node `json:"each"`
	Repeat   int              `json:"repeat" range:"1,1e4"`
	Sentinel bool             `json:"sentinel"`
	Optional bool             `json:"optional"`
	Logprobs bool             `json:"logprobs"`

	Chance     float64 `json:"chance" range:"0.0001,1"`
	API        string  `json:"api" oneof:"chat,responses,messages"`
	Concurrent bool    `json:"concurrent"`
	Flush      bool    `json:"flush"`
	HangUp     string  `json:"hang_up" oneof:"early,midway"`
	FromReply  string  `json:"from_reply" oneof:"stop-word,stop-inside,stop-across,stop-last,stop-near-miss,ban-first,next-turn,previous-id"`
	Reasoning  bool    `json:"reasoning"`
	Verbatim   bool    `json:"verbatim"`
	Cut        bool    `json:"cut"`

	Invalid *strictyaml.Node `json:"invalid"`
	Expect  *strictyaml.Node `json:"expect"`
	Capture *strictyaml.Node `json:"capture"`
	After   string           `json:"after"`
	Results *strictyaml.Node `json:"results"`
	User    *strictyaml.Node `json:"user"`
	HTTP    *strictyaml.Node `json:"http"`
	Headers *strictyaml.Node `json:"headers"`
}

// plan is the steps of one case, as far as they have been read.
type plan struct {
	steps []step
	names []string
	named map[string][]step
	// captured has the variables of the steps before the one being read, and capturing has its own too.
	captured, capturing map[string]Capture
	// requests and bytes are what one round sends.
	requests, bytes int
}

func (l *loader) steps(list *strictyaml.Node, outer cell) ([]step, error) {
	if err := expectItems(list, "steps"); err != nil {
		return nil, err
	}
	p := &plan{named: map[string][]step{}, capturing: map[string]Capture{}}
	for _, source := range list.Items {
		if err := l.addStep(p, source, outer); err != nil {
			return nil, err
		}
	}
	return p.steps, nil
}

// addStep adds one entry of the file's steps, once for each cell of its `each`.
func (l *loader) addStep(p *plan, source *strictyaml.Node, outer cell) error {
	source, err := outer.lookUp(source, false) // A whole step may come from an axis.
	if err != nil {
		return err
	}
	name, err := l.stepName(p, source, outer)
	if err != nil {
		return err
	}
	each, err := l.substitute(source.Get("each"), outer)
	if err != nil {
		return err
	}
	cells, err := expand(each, "each", roundRequestLimit)
	if err != nil {
		return err
	}
	first, template := len(p.steps), source.Without("each")
	for _, inner := range cells {
		node, err := l.fillStep(template, outer.with(inner), p.captured)
		if err != nil {
			return err
		}
		made, err := decodeStep(node, name, inner, p)
		if err != nil {
			return err
		}
		if capture := node.Get("capture"); capture != nil && !l.fillsText {
			return capture.Errorf("a capture needs \"format: %d\" in this scenario", textFormat)
		}
		owed, err := p.decodeCaptures(node.Get("capture"), name, outer.with(inner))
		if err != nil {
			return err
		}
		for i := range made {
			made[i].owed, made[i].captured = owed, p.captured
		}
		if err := l.admit(p, made, node); err != nil {
			return err
		}
	}
	p.named[name], p.names = p.steps[first:], append(p.names, name)
	p.offerCaptures()
	return nil
}

func (l *loader) stepName(p *plan, source *strictyaml.Node, outer cell) (string, error) {
	given, err := l.substitute(source.Get("name"), outer)
	if err != nil {
		return "", err
	}
	if given == nil {
		given = source.Scalar(strictyaml.Text, fmt.Sprintf("step %d", len(p.names)+1))
	}
	if p.named[given.Value] != nil {
		return "", given.Errorf("an earlier step is named %q too", given.Value)
	}
	return given.Value, checkName(given, "a step's name")
}

// decodeStep reads one step. One that says `again` yields a copy of each request of the step it names.
func decodeStep(node *strictyaml.Node, name string, each cell, earlier *plan) ([]step, error) {
	var fields stepFields
	if err := node.Decode("a step", &fields); err != nil {
		return nil, err
	}
	body, err := decodeRequest(fields.Request)
	if err != nil {
		return nil, err
	}
	if err := checkSource(node); err != nil {
		return nil, err
	}
	bases := []step{{draw: each.name(name), system: fields.System}}
	if again := node.Get("again"); again != nil {
		if bases = slices.Clone(earlier.named[fields.Again]); bases == nil {
			return nil, again.Errorf("no earlier step is named %.40q%s", fields.Again, strictyaml.Suggest(fields.Again, earlier.names))
		}
	}
	if node.Get("after") != nil {
		if bases, err = earlier.follow(node, fields, each.name(name)); err != nil {
			return nil, err
		}
	}
	if fields.HTTP != nil {
		if bases[0].raw, err = decodeRaw(fields.HTTP); err != nil {
			return nil, err
		}
	}
	if bases[0].raw != nil {
		if err := checkRawStep(node); err != nil {
			return nil, err
		}
	}
	headers, err := decodeHeaders(fields.Headers)
	if err != nil {
		return nil, err
	}
	var expect []assertion
	if fields.Expect != nil {
		// With such a text, not_contains would pass whatever the reply.
		if err := fields.Expect.RefusePasted(); err != nil {
			return nil, err
		}
		if expect, err = decodeAssertions("expect", fields.Expect); err != nil {
			return nil, err
		}
	}
	if fields.Task != nil {
		if _, bases[0].task, err = decodeNamed(fields.Task, "task", tasks.Registry()); err != nil {
			return nil, err
		}
	}
	if fields.Pad != nil {
		if err := fields.Pad.Decode("pad", &bases[0].pad); err != nil {
			return nil, err
		}
		if pad := bases[0].pad; pad.Tokens > 0 && pad.Context > 0 {
			return nil, fields.Pad.Errorf(`pad takes only one of "tokens" and "context"`)
		}
	}
	calls, err := decodeCalls(fields.Calls)
	if err != nil {
		return nil, err
	}
	say, err := decodeSay(fields.Say)
	if err != nil {
		return nil, err
	}
	secrets, err := decodeSecrets(fields.Secrets)
	if err != nil {
		return nil, err
	}
	if fields.Exact && fields.Answer == "" {
		return nil, node.Get("exact").Errorf(`"exact" needs "answer" in the same step`)
	}
	// Checked before the request is copied into each, which is what takes the memory.
	if fields.Request != nil && len(bases)*fields.Request.Size() > expansionLimit.most<<20 {
		return nil, expansionLimit.exceededAt(node)
	}
	for i := range bases {
		s := &bases[i]
		s.name, s.repeat = name, cmp.Or(fields.Repeat, 1)
		s.fields, s.say = overlay(s.fields, body), cmp.Or(say, s.say)
		s.answer, s.chance = cmp.Or(fields.Answer, s.answer), cmp.Or(fields.Chance, s.chance)
		s.variant = path.Join(s.variant, path.Join(each.labels...))
		if s.secrets = slices.Concat(s.secrets, secrets); fields.Answer != "" {
			s.exact = fields.Exact
		}
		if s.headers = slices.Concat(s.headers, headers); expect != nil {
			s.expect = expect
		}
		if calls != nil {
			s.calls = calls
		}
		if node.Get("optional") != nil {
			s.optional = fields.Optional
		}
		if node.Get("sentinel") != nil {
			s.sentinel = fields.Sentinel
		}
		if node.Get("logprobs") != nil {
			s.logprobs = fields.Logprobs
		}
		if err := s.deliver(fields, node); err != nil {
			return nil, err
		}
	}
	return bases, nil
}
