package scenarios

import "github.com/inferdiff/inferdiff/internal/text/strictyaml"

// Delivery is how a request is sent, beyond what its body says.
type Delivery struct {
	// API is chat, responses or messages, or "" for the target's.
	API string
	// Concurrent requests that follow one another are sent at once.
	Concurrent bool
	// Flush asks the runner to see that the request finds the server's prefix cache cold.
	Flush bool
	// HangUp, unless it is "", is when the client leaves without the whole reply.
	HangUp HangUp
	// FromReply, unless it is "", completes the request from the reply to an earlier copy of it.
	FromReply Derivation
	// NoReasoning asks the runner to add whatever keeps this server's model from reasoning.
	NoReasoning bool
	// Invalid marks a request that the server may well answer with an error.
	Invalid bool
	// Verbatim leaves the sampler fields that the request does not set to the server's defaults.
	Verbatim bool
}

// HangUp is a moment at which a client leaves.
type HangUp string

// The moments: while the server reads the prompt, and after the first tokens of a stream.
const (
	HangUpEarly  HangUp = "early"
	HangUpMidway HangUp = "midway"
)

// Derivation is something that a request takes from an earlier reply.
type Derivation string

// All but the last add stop strings.
const (
	StopAtWord      Derivation = "stop-word"
	StopInsideWord  Derivation = "stop-inside"
	StopAcrossWords Derivation = "stop-across"
	StopAtLastWord  Derivation = "stop-last"
	StopNearMiss    Derivation = "stop-near-miss"
	BanFirstToken   Derivation = "ban-first"
)

func (s *step) isCut() bool { return s.cut || s.delivery.FromReply != "" }

// keepsExpectation is false for a step that cuts short a reply whose answer comes from its task or an earlier step.
func (s *step) keepsExpectation() bool { return !s.isCut() || s.expectsDespiteCut }

// deliver sets what a step says of its delivery. Under `again`, what concerns the body is inherited.
func (s *step) deliver(fields stepFields, node *strictyaml.Node) error {
	d := &s.delivery
	d.Concurrent, d.Flush, d.HangUp = fields.Concurrent, fields.Flush, HangUp(fields.HangUp)
	if fields.After != "" && Derivation(fields.FromReply) == PreviousID {
		fields.FromReply = "" // The step's Continuation has it.
	} else if given := node.Get("from_reply"); given != nil {
		if d.FromReply = Derivation(fields.FromReply); fields.Again == "" {
			return given.Errorf(`"from_reply" needs "again", to name the step whose replies it reads`)
		}
	}
	if fields.API != "" {
		d.API = fields.API
	}
	if node.Get("reasoning") != nil {
		d.NoReasoning = !fields.Reasoning
	}
	if given := fields.Invalid; given != nil {
		if given.Kind != strictyaml.Bool && given.Value != "maybe" {
			return given.Errorf("invalid must be true, false or maybe")
		}
		d.Invalid, s.mustErr = given.Value != "false", given.Value == "true"
	}
	if node.Get("verbatim") != nil {
		d.Verbatim = fields.Verbatim
	}
	if node.Get("cut") != nil {
		s.cut = fields.Cut
	}
	if expects := fields.Answer != "" || fields.Calls != nil; expects || fields.Cut || fields.FromReply != "" {
		s.expectsDespiteCut = expects
	}
	if d.HangUp != "" && (fields.Expect != nil || fields.Capture != nil) {
		return node.Get("hang_up").Errorf(`a reply that is hung up on is not judged, so it takes no "expect" or "capture"`)
	}
	if fields.Expect == nil && (fields.FromReply != "" || fields.Cut || d.HangUp != "") {
		s.expect = nil // They were written for the whole reply.
	}
	if d.HangUp == HangUpMidway {
		s.fields = overlay(s.fields, []field{{"stream", []byte("true")}})
	}
	return nil
}
