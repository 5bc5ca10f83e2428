package history

// HadCompany reports whether other requests were in flight with this one, be it by a step's design or to save time.
func (e Exchange) HadCompany() bool { return e.Concurrent > 0 || e.InFlight > 0 }

// Alone sets aside an attempt at a case that did not pass under load. What follows is the case, one request at a time.
type Alone struct {
	// InFlight is the most requests that were in flight, and Rounds counts those of the attempt.
	InFlight int `json:"in_flight"`
	Rounds   int `json:"rounds"`
	// End is how the attempt ended, with what it left out.
	End End `json:"end,omitzero"`
	// OnlyConfirms is set if the first attempt tells more, should both fail: the second ends early, or meets a damaged server.
	OnlyConfirms bool `json:"only_confirms,omitempty"`
}
