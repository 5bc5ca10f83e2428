package history

import "strings"

// Replay is the reference's opinion of each token that the target emitted in one exchange.
type Replay struct {
	Exchange int `json:"exchange"`
	// Problem says why the reply could not be replayed. Nothing else is set then, but perhaps PromptTokens.
	Problem string `json:"problem,omitempty"`

	Source Source `json:"source,omitempty"`
	// Complete is set when no token of the target's can be missing from Positions.
	// Otherwise the server may have hidden markup or trimmed white space.
	Complete bool `json:"complete,omitempty"`
	// Partial is set when Positions end before the reply does, since the reference went another way there.
	Partial bool `json:"partial,omitempty"`
	// Garbled is set when the server named its tokens, and its text is not what they spell.
	Garbled bool `json:"garbled,omitempty"`
	// PromptTokens is the length of the prompt as the reference renders it.
	PromptTokens int        `json:"prompt_tokens,omitempty"`
	Positions    []Position `json:"positions,omitempty"`

	// Clock is that with which the prompt was rendered, if the template prints the date.
	Clock *Clock `json:"clock,omitempty"`
	// Redated is set when the reply strays on the date of the one before, and only its tokens speak for another.
	Redated bool `json:"redated,omitempty"`

	// Suspects are the causes of a stray that have been tried on this reply. While MoreSuspects is set, asking for the
	// replay again adds the next.
	Suspects     []Suspect `json:"suspects,omitempty"`
	MoreSuspects bool      `json:"more_suspects,omitempty"`
}

// Clock is the time that a server shows to a chat template. The zero value is a server that shows none.
type Clock struct {
	Time string `json:"time,omitempty"`
	// Variables is set if the server also passes the date as date_string, as llama.cpp does.
	Variables bool `json:"variables,omitempty"`
}

// Suspect is how well one departure from the model accounts for a reply.
type Suspect struct {
	// Name is the departure in words. Declare is the word for --declare that allows it, or "" for a fault.
	Name    string `json:"name"`
	Declare string `json:"declare,omitempty"`
	// Likeness is how far the departure moves the reference's logprobs as the target's are moved, from -1 to 1.
	Likeness float64 `json:"likeness,omitempty"`
}

// InCache reports whether the departure is a type of KV cache.
func (s Suspect) InCache() bool { return strings.HasPrefix(s.Declare, "kv_cache=") }

// Source is where the target's tokens were learnt from.
type Source string

// The sources, best first.
const (
	FromIDs      Source = "token ids"
	FromLogprobs Source = "logprob entries"
	FromText     Source = "text"
)

// Token is one entry of the reference's vocabulary.
type Token struct {
	ID    int32 `json:"id"`
	Bytes Bytes `json:"text"`
}

// Scored is a token with its logprob in the reference's exact pass and in its control pass.
type Scored struct {
	Token
	Logprob float32 `json:"logprob"`
	Control float32 `json:"control"`
}

// Position is one step of a reply. A reply that ended by itself has its end as its last position.
type Position struct {
	Emitted Scored `json:"emitted"`
	// Guessed is set when the token comes from tokenizing text again, not from the server.
	Guessed bool `json:"guessed,omitempty"`
	// BestRepeats is set when the reference's best token was passed over, and is one that a repetition penalty would hit.
	BestRepeats bool `json:"best_repeats,omitempty"`
	// Tail is the log of the chance of sampling a token no likelier than the emitted one.
	Tail float32 `json:"tail"`
	// LogTotal added to a logprob gives its logit. It is not stored.
	LogTotal float32 `json:"-"`
	// Top holds the reference's likeliest tokens, best first.
	Top []Scored `json:"top"`
	// Claims are the target's own top logprobs, where it gave them.
	Claims []Claim `json:"claims,omitempty"`
}

// Claim is a token with the logprob that the target gave it.
type Claim struct {
	Scored
	Claimed float32 `json:"claimed"`
}
