package history

import (
	"encoding/json"
	"time"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// Event is one line of the history. Besides the target and the case, exactly one field is set.
type Event struct {
	Target string `json:"target"`
	Case   string `json:"case"`

	// Probe is a request that asks what the server can do. It has a case if it was sent after a refusal there, or as a puppet's control.
	Probe          *Probe          `json:"probe,omitempty"`
	Inspection     *Inspection     `json:"inspection,omitempty"`
	Exchange       *Exchange       `json:"exchange,omitempty"`
	Replay         *Replay         `json:"replay,omitempty"`
	Nudge          *Nudge          `json:"nudge,omitempty"`
	ReferenceReply *ReferenceReply `json:"reference_reply,omitempty"`
	Rescore        *Rescore        `json:"rescore,omitempty"`
	Guesses        *Guesses        `json:"guesses,omitempty"`
	// Again is the target's own second reply to a request, which shows a baseline's noise.
	Again *ReferenceReply `json:"again,omitempty"`
	// Shifted comes with a response, and again with a replay of it.
	Shifted *Shifted `json:"shifted,omitempty"`
	// Trace is the target's reply to a scripted request when it is asked to name its tokens.
	Trace *ReferenceReply `json:"trace,omitempty"`
	// RoundEnd closes a round of a soak, which is then judged and forgotten.
	RoundEnd bool `json:"round_end,omitempty"`
	End      *End `json:"end,omitempty"`
	// Crash may also follow the End.
	Crash *Crash `json:"crash,omitempty"`
	// Anew sets aside all that came before of the case, which a resumed run is about to run again.
	Anew  bool   `json:"anew,omitempty"`
	Alone *Alone `json:"alone,omitempty"`
}

// Probe is a request that no scenario asked for, and what came back.
type Probe struct {
	Request  Bytes    `json:"request"`
	Response Response `json:"response"`
}

// Sample reads the probe.
func (p Probe) Sample() *Sample {
	return &Sample{Exchange: Exchange{Request: p.Request, Response: p.Response}, Asked: ReadRequest(p.Request), Reply: p.Response.Read()}
}

// Exchange is one request to the target and what came back. Its Request is a chat request, whichever API it went through.
type Exchange struct {
	// Number counts the case's exchanges from 1.
	Number int    `json:"number"`
	Round  int    `json:"round"`
	Step   string `json:"step"`
	// Variant tells apart the requests of a step with `each`.
	Variant  string `json:"variant,omitempty"`
	Sentinel bool   `json:"sentinel,omitempty"`
	// Generated marks a conversation that a task made, and that is therefore known to be a valid one.
	Generated bool `json:"generated,omitempty"`
	// Optional marks a request that a server need not support.
	Optional bool `json:"optional,omitempty"`
	// Invalid marks a request that the server may well answer with an error.
	Invalid bool `json:"invalid,omitempty"`
	// HangUp marks a request whose client was to leave early. Abandoned says that it did, so the response is only its start.
	HangUp    bool `json:"hang_up,omitempty"`
	Abandoned bool `json:"abandoned,omitempty"`
	// Concurrent is the number of requests, this one included, that were sent at once, or 0.
	Concurrent int `json:"concurrent,omitempty"`
	// InFlight is the most requests, this one included, that were in flight together only to save time, or 0.
	InFlight int `json:"in_flight,omitempty"`
	// Flush is set for a request that was to find the prefix cache cold.
	Flush Flush `json:"flush,omitempty"`
	// Secrets are random values in the prompt, which no reply to a prompt without them can know.
	Secrets []string `json:"secrets,omitempty"`
	// Answer is what a right reply holds, if that is known. If Exact, it holds nothing else.
	Answer string `json:"answer,omitempty"`
	Exact  bool   `json:"exact,omitempty"`
	// Calls are the tool calls of a right reply. Nil means that nobody knows, and empty that there are none.
	Calls []Call `json:"calls,omitzero"`
	// Script is set if the model is a puppet.
	Script *Script `json:"script,omitempty"`
	// PaddedTo is the number of tokens that filler was to bring the prompt up to, or 0.
	PaddedTo int `json:"padded_to,omitempty"`
	// Resizes is the number of an exchange that this one repeats with less filler, to find where a failure starts.
	Resizes int `json:"resizes,omitempty"`
	// PromptTokens is our own count of the prompt, or 0 if we have none to rely on.
	PromptTokens int `json:"prompt_tokens,omitempty"`
	// Dated is set if the reference's template puts the date in this prompt.
	Dated bool `json:"dated,omitempty"`
	// Verbatim marks a request that leaves the sampler to the server's defaults. In any other, Neutral names the fields that were added to turn those off.
	Verbatim bool     `json:"verbatim,omitempty"`
	Neutral  []string `json:"neutral,omitempty"`

	// Route is set for a raw request. Headers are the step's own, with their variables and not those variables' values.
	Route   *Route   `json:"route,omitempty"`
	Headers []string `json:"headers,omitempty"`
	// Expect is a list of assertions, as a scenario writes them.
	Expect json.RawMessage `json:"expect,omitempty"`
	// Follows is the number of the exchange whose reply this one's messages go on from, or 0.
	Follows int `json:"follows,omitempty"`

	Request  Bytes    `json:"request"`
	Response Response `json:"response"`
	// Count is the answer of the API's route for counting a prompt, if that was asked.
	Count *Response `json:"count,omitempty"`
	// Drafts is what the server's counters gained over the request, if that is known to be its own.
	Drafts *Drafts `json:"drafts,omitempty"`
}

// Flush is how a request was kept from the prefix cache.
type Flush string

// The cache was emptied first, or the request has a field that passes it by, or the server offered neither.
const (
	Emptied    Flush = "emptied"
	Bypassed   Flush = "bypassed"
	NotFlushed Flush = "unavailable"
)

// Drafts counts the tokens that speculative decoding proposed and accepted.
type Drafts struct {
	Proposed int `json:"proposed"`
	Accepted int `json:"accepted"`
}

// Call is a tool's name, and its arguments as the text of a JSON object.
type Call struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Checkable reports whether anything is known of a right reply.
func (e Exchange) Checkable() bool { return e.Answer != "" || e.Calls != nil }

// Posted returns the bytes that the server was sent.
func (e Exchange) Posted() Bytes {
	if e.Response.Sent != nil {
		return e.Response.Sent
	}
	return e.Request
}

// Response is a reply as it arrived.
type Response struct {
	// API is the protocol of the exchange. Unless it is chat, Sent is the body into which the chat request was translated.
	API  wire.API `json:"api,omitempty"`
	Sent Bytes    `json:"sent,omitempty"`

	Status      int           `json:"status"`
	ContentType string        `json:"content_type,omitempty"`
	Body        Bytes         `json:"body"`
	Started     time.Time     `json:"started"`
	FirstByte   time.Duration `json:"first_byte_ns"`
	Elapsed     time.Duration `json:"elapsed_ns"`
	Retries     int           `json:"retries,omitempty"`
	// FirstToken and LastToken are when the text of a stream began and ended, if it was sent together with other requests.
	FirstToken time.Duration `json:"first_token_ns,omitempty"`
	LastToken  time.Duration `json:"last_token_ns,omitempty"`
	// Failure says why no whole reply arrived.
	Failure *Failure `json:"failure,omitempty"`
}

// Failure is a request that got no whole reply.
type Failure struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
	// ByServer is set when the server took the request and then broke the reply. Otherwise
	// it was out of reach, busy or slow, which says nothing about its output.
	ByServer bool `json:"by_server,omitempty"`
	// Stuck is set when the request timed out, and so did a trivial one after it.
	Stuck bool `json:"stuck,omitempty"`
}

// ReferenceReply is the reference's own reply to an exchange's request.
type ReferenceReply struct {
	Exchange int      `json:"exchange"`
	Response Response `json:"response"`
}

// Rescore is the target's answer when it was asked to score an exchange's own tokens, prompt and reply, as a prompt.
type Rescore struct {
	Exchange int      `json:"exchange"`
	Response Response `json:"response"`
}

// End closes a case. A case without one was interrupted.
type End struct {
	// Reason says why the case was cut short, and is empty if it was not.
	Reason string `json:"reason,omitempty"`
	// Lacks is the missing feature, if that was the reason. Any other reason is an error.
	Lacks Feature `json:"lacks,omitempty"`
	// Declared is the declaration that left the case out, if one did.
	Declared string `json:"declared,omitempty"`
	// Unstreamed counts the requests that were left out because the server does not stream.
	Unstreamed int `json:"unstreamed,omitempty"`
	// LeftOut says why the case went on without some of its requests. Lacked has what was missing for each: a feature or a declaration.
	LeftOut []string `json:"left_out,omitempty"`
	Lacked  []string `json:"lacked,omitempty"`
	// Counts has the token counts that padding was sized by, under digests of their texts, unless an earlier case has them.
	Counts map[string]int `json:"counts,omitempty"`

	// Restarted says why the server was started anew before this case, if it was.
	Restarted string `json:"restarted,omitempty"`
	// Log is the file in the run folder with the output of a server that the run started.
	Log string `json:"log,omitempty"`
	// LogTail is how that log ends, if the server died or hung in this case.
	LogTail []string `json:"log_tail,omitempty"`
}
