package history

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// mostServed keeps a soak's memory constant. What comes later is not remembered.
const mostServed = 4096

// Served is what a target has answered so far in a run, probes included. Its zero value has nothing.
type Served struct {
	// MostTokens is the longest prompt by the server's own count.
	MostTokens int

	requests map[[sha256.Size]byte]bool
	shapes   map[string]*shape
	counts   promptCounts
	byAPI    map[wire.API]*Served
}

// Via returns what was answered through one API. A server may lack there what it has on another.
func (v *Served) Via(api wire.API) *Served {
	if served := v.byAPI[api]; served != nil {
		return served
	}
	return new(Served)
}

// shape is a set of parts, and the most bytes of prompt that were answered with it.
type shape struct {
	parts   []Part
	longest int
}

// Add remembers a sample's request if it got a reply.
func (v *Served) Add(s *Sample) {
	if s.Abandoned || s.Response.Failure != nil || s.Reply.Error != nil || !s.Reply.Answered {
		return
	}
	if v.byAPI == nil {
		v.byAPI = map[wire.API]*Served{}
	}
	v.byAPI[s.Response.API] = v.Via(s.Response.API)
	v.byAPI[s.Response.API].add(s)
	v.add(s)
}

func (v *Served) add(s *Sample) {
	if v.requests == nil {
		v.requests, v.shapes = map[[sha256.Size]byte]bool{}, map[string]*shape{}
	}
	if s.Reply.Usage != nil {
		v.MostTokens = max(v.MostTokens, s.Reply.Usage.PromptTokens)
		v.counts.add(s)
	}
	if len(v.requests) < mostServed {
		v.requests[sha256.Sum256(s.Request)] = true
	}
	parts := PartsOf(s.Request)
	key := fmt.Sprintf("%#v", parts)
	if v.shapes[key] == nil && len(v.shapes) < mostServed {
		v.shapes[key] = &shape{parts: parts}
	}
	if known := v.shapes[key]; known != nil {
		known.longest = max(known.longest, len(s.Asked.Text()))
	}
}

// Has reports whether this very request was answered.
func (v *Served) Has(request []byte) bool { return v.requests[sha256.Sum256(request)] }

// Longest returns the bytes of the longest prompt that was answered in a request with all these parts, or 0.
func (v *Served) Longest(parts ...Part) (longest int) {
	for _, known := range v.shapes {
		if !slices.ContainsFunc(parts, func(p Part) bool { return !slices.Contains(known.parts, p) }) {
			longest = max(longest, known.longest)
		}
	}
	return longest
}

// HasAny reports whether a request was answered that had a part of this name, with any value that asks for something.
func (v *Served) HasAny(name string) bool {
	for _, known := range v.shapes {
		if slices.ContainsFunc(known.parts, func(p Part) bool { return p.Name == name && !p.isNeutral() }) {
			return true
		}
	}
	return false
}
