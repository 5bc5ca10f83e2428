package history

// Alone sets aside an attempt at a case that did not pass under load. What follows is the case, one request at a time.
type Alone struct {
	// InFlight is the most requests that were in flight, and Rounds counts those of the attempt.
	InFlight int `json:"in_flight"`
	Rounds   int `json:"rounds"`
	// OnlyConfirms is set if the first attempt tells more, should both fail: the second ends early, or meets a damaged server.
	OnlyConfirms bool `json:"only_confirms,omitempty"`
}
