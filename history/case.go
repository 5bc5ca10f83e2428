package history

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// mostSecrets keeps a soak's memory constant.
const mostSecrets = 2048

// Case is one case's events on one target, gathered for the oracles.
type Case struct {
	Plan   Plan
	Target Target
	// Reference is nil if the run had none.
	Reference *Reference
	// Inspection is nil if the target's files were not checked.
	Inspection *Inspection
	Samples    []*Sample
	// Forgotten counts the exchanges of a soak's earlier rounds, which come before Samples.
	Forgotten int
	End       *End
	// Secrets has those of every exchange so far, and a case that sent each. A target's cases may share the map.
	Secrets map[string]string
	// Served has what the target has answered so far. Its cases may share it.
	Served *Served
	// Lapse is a probe that the target answered at first, and refused after a refusal in this case or round.
	Lapse *Sample
}

// Sample is an exchange, read, with all that was later learnt about it. Its Request lacks the Neutral fields,
// so that it is the same whichever of them the server takes.
type Sample struct {
	Exchange
	sent Bytes
	// Asked and Reply are read from the raw bytes each time, so that a better reader improves old runs.
	Asked Request
	Reply wire.Reply
	// Readings are what ordinary client libraries make of a reply with status 200.
	Readings []wire.Reading
	// Replay, ReferenceReply, Rescore and Guesses are nil until an oracle has asked for them.
	Replay         *Replay
	ReferenceReply *wire.Reply
	Rescore        *Response
	Guesses        *Guesses
	// Nudges are those that an oracle has asked for.
	Nudges []*Nudge
	// Again is nil unless the run was to be a baseline.
	Again *wire.Reply
	// Shifted is nil unless the run was to be a baseline, or an oracle has asked for it.
	Shifted *Sample
	// Trace is nil until an oracle has asked for it.
	Trace *wire.Reply
}

// Sent returns the chat request with all that the runner added.
func (s *Sample) Sent() Bytes {
	if s.sent == nil {
		return s.Request
	}
	return s.sent
}

// Recorded returns the exchange as the history has it.
func (s *Sample) Recorded() Exchange {
	exchange := s.Exchange
	exchange.Request = s.Sent()
	return exchange
}

// Tokens returns the ids that the server gave for the prompt and the reply.
func (s *Sample) Tokens() []int32 { return slices.Concat(s.Reply.PromptTokenIDs, s.Reply.TokenIDs) }

// Add folds the next event into the case.
func (c *Case) Add(event Event) error {
	if c.Served == nil {
		c.Served = new(Served)
	}
	switch {
	case event.Probe != nil:
		if probe := event.Probe.Sample(); probe.Response.Refused() && c.Served.Has(probe.Request) {
			c.Lapse = probe
		}
	case event.Inspection != nil:
		for _, findings := range []Findings{event.Inspection.Damage, event.Inspection.Unchecked} {
			if findings.Count > 0 && len(findings.First) == 0 {
				return errors.New("an inspection counts findings, but lists none")
			}
		}
		c.Inspection = event.Inspection
	case event.Exchange != nil:
		if event.Exchange.Number != c.Forgotten+len(c.Samples)+1 {
			return fmt.Errorf("exchange %d follows exchange %d", event.Exchange.Number, c.Forgotten+len(c.Samples))
		}
		if err := event.Exchange.Script.check(); err != nil {
			return fmt.Errorf("exchange %d: %w", event.Exchange.Number, err)
		}
		c.addExchange(*event.Exchange)
	case event.Trace != nil:
		sample, err := c.sample(event.Trace.Exchange)
		if err != nil {
			return err
		}
		sample.Trace = new(event.Trace.Response.Read())
	case event.Replay != nil:
		sample, err := c.sample(event.Replay.Exchange)
		if err != nil {
			return err
		}
		for i, position := range event.Replay.Positions {
			if len(position.Top) == 0 {
				return fmt.Errorf("position %d of a replay has no top tokens", i+1)
			}
		}
		sample.Replay = event.Replay
	case event.Nudge != nil:
		sample, err := c.sample(event.Nudge.Exchange)
		if err != nil {
			return err
		}
		sample.Nudges = append(sample.Nudges, event.Nudge)
	case event.ReferenceReply != nil:
		sample, err := c.sample(event.ReferenceReply.Exchange)
		if err != nil {
			return err
		}
		sample.ReferenceReply = new(c.ChatFormat().Read(event.ReferenceReply.Response))
	case event.Rescore != nil:
		sample, err := c.sample(event.Rescore.Exchange)
		if err != nil {
			return err
		}
		sample.Rescore = &event.Rescore.Response
	case event.Guesses != nil:
		sample, err := c.sample(event.Guesses.Exchange)
		if err != nil {
			return err
		}
		sample.Guesses = event.Guesses
	case event.Again != nil:
		sample, err := c.sample(event.Again.Exchange)
		if err != nil {
			return err
		}
		sample.Again = new(c.ChatFormat().Read(event.Again.Response))
	case event.Shifted != nil:
		sample, err := c.sample(event.Shifted.Exchange)
		if err != nil {
			return err
		}
		if event.Shifted.Replay == nil || sample.Shifted == nil {
			sample.Shifted = c.readShifted(sample, event.Shifted.Response)
		}
		sample.Shifted.Replay = event.Shifted.Replay
	case event.RoundEnd:
		c.Forgotten, c.Samples, c.Lapse = c.Forgotten+len(c.Samples), nil, nil
		if len(c.Secrets) > mostSecrets {
			clear(c.Secrets)
		}
	case event.End != nil:
		c.End = event.End
	default:
		return errors.New("an event of no known kind")
	}
	return nil
}

// Read makes a sample of an exchange.
func (c *Case) Read(exchange Exchange) *Sample {
	if exchange.Route != nil {
		return rawSample(exchange)
	}
	sent := exchange.Request
	for _, key := range exchange.Neutral {
		exchange.Request, _ = sjson.DeleteBytes(exchange.Request, gjson.Escape(key)) // A key that is not there changes nothing.
	}
	s := &Sample{Exchange: exchange, sent: sent, Asked: ReadRequest(exchange.Request), Reply: c.ChatFormat().Read(exchange.Response)}
	if exchange.Script != nil {
		s.Asked.Messages = ReadRequest(exchange.Script.Request).Messages
	}
	if counted := exchange.Drafts; counted != nil {
		s.Reply.Drafts, s.Reply.Speculated = new(wire.Drafts(*counted)), counted.Proposed > 0
	}
	if exchange.Response.Status == http.StatusOK {
		s.Readings = wire.ReadAsClients(exchange.Response.API, exchange.Response.Body, s.Asked.Stream)
	}
	return s
}

func (c *Case) addExchange(exchange Exchange) {
	s := c.Read(exchange)
	c.Served.Add(s)
	if c.Samples = append(c.Samples, s); c.Secrets == nil {
		c.Secrets = map[string]string{}
	}
	for _, secret := range exchange.Secrets {
		c.Secrets[secret] = c.Plan.Name
	}
}

// Sample returns the exchange of a number, which must be among Samples.
func (c *Case) Sample(number int) *Sample { return c.Samples[number-1-c.Forgotten] }

func (c *Case) sample(number int) (*Sample, error) {
	if number <= c.Forgotten || number > c.Forgotten+len(c.Samples) {
		return nil, fmt.Errorf("there is no exchange %d", number)
	}
	return c.Sample(number), nil
}

// Refused reports whether the server openly turned the request down for what it asks.
func (r Response) Refused() bool {
	refusals := []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity, http.StatusNotImplemented}
	// A server that keeps no responses does not find the previous one.
	forgot := r.Status == http.StatusNotFound && gjson.GetBytes(r.Sent, "previous_response_id").Exists()
	return r.Failure == nil && (slices.Contains(refusals, r.Status) || forgot)
}

// LacksRoute reports whether the status says that nothing is served at the request's path, or not to us.
func (r Response) LacksRoute() bool {
	statuses := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}
	return r.Failure == nil && slices.Contains(statuses, r.Status)
}

// Read parses the response of a model whose chat format is not known.
func (r Response) Read() wire.Reply {
	return (*ChatFormat)(nil).Read(r)
}
