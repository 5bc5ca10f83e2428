package history

import (
	"maps"
	"slices"
)

// Crash is the death of a target, and the requests that may have caused it. It belongs to the case that is to answer for it,
// which may have ended by then.
type Crash struct {
	// How is what showed the death.
	How string `json:"how"`
	// ByServer is set if the process ended or the server broke a reply. Otherwise it only went out of reach.
	ByServer bool `json:"by_server,omitempty"`
	// Suspects has the likeliest first. Proven is set if the only one also killed a restarted server.
	Suspects []Candidate `json:"suspects"`
	Proven   bool        `json:"proven,omitempty"`
	// Cleared counts the requests that a restarted server survived, one at a time.
	Cleared int `json:"cleared,omitempty"`
	// Log and LogTail are as in End.
	Log     string   `json:"log,omitempty"`
	LogTail []string `json:"log_tail,omitempty"`
}

// Candidate is a request from shortly before a crash. A probe has no case.
type Candidate struct {
	Case string `json:"case,omitempty"`
	// Scoring marks the request to score the exchange's reply.
	Scoring  bool     `json:"scoring,omitempty"`
	Exchange Exchange `json:"exchange"`
}

// Within reports whether every suspect is a request of the named case.
func (c *Crash) Within(name string) bool {
	return !slices.ContainsFunc(c.Suspects, func(s Candidate) bool { return s.Case != name })
}

// InFlight is that of the likeliest suspect.
func (c *Crash) InFlight() int { return c.Suspects[0].Exchange.InFlight }

// UpTo returns the case with the exchanges that it takes to repeat a crash: a proven killer alone, or else all that are at hand.
func (c Case) UpTo(crash *Crash) *Case {
	exchanges := map[int]Exchange{}
	for _, s := range c.Samples {
		if !crash.Proven {
			exchanges[s.Number] = s.Recorded()
		}
	}
	for _, suspect := range crash.Suspects {
		if suspect.Case == c.Plan.Name {
			suspect.Exchange.Resizes = 0 // It is no longer a side question.
			exchanges[suspect.Exchange.Number] = suspect.Exchange
		}
	}
	c.Samples, c.End, c.Lapse, c.Served, c.Secrets = nil, nil, nil, new(Served), nil
	numbers := slices.Sorted(maps.Keys(exchanges))
	for i, number := range numbers {
		// Samples has no gaps.
		if i == 0 || number != numbers[i-1]+1 {
			c.Forgotten, c.Samples = number-1, nil
		}
		c.addExchange(exchanges[number])
	}
	return &c
}
