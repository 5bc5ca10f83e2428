package history

// Guesses is how the reference's MTP head fares on the tokens of one reply, when it guesses each from those before it.
type Guesses struct {
	Exchange int `json:"exchange"`
	Tokens   int `json:"tokens"`
	Right    int `json:"right"`
	// Problem says why the head could not guess. The counts are then 0.
	Problem string `json:"problem,omitempty"`
}
