package runner

import (
	"slices"
	"sync"

	"github.com/inferdiff/inferdiff/internal/wire/client"
)

// group names requests that may be in flight together. Those of the zero group may be of any case.
type group struct {
	owner        *caseRun
	round, stage int
}

// early is a request that is sent ahead of its turn.
type early struct {
	// owner and next say whose it is. number is that which its exchange will most likely have.
	owner  *caseRun
	next   planned
	number int
	send   func() client.Response
	// twin, unless it is nil, asks the same of a reference server.
	twin *early

	group group
	// lone keeps all others out of the air while it is in flight.
	lone bool
	// prefix, unless it is "", stands for a long start of the prompt that others may have too.
	prefix string
	tokens int

	// The line's mutex guards these. company is the most requests that were in flight with it, itself included.
	sent, landed, dropped bool
	company               int
	response              client.Response
}

// line sends a server's early requests in the background. All else in a run is on one goroutine, which takes each reply
// when its turn comes, so the history has the order of a run that sends one request at a time.
type line struct {
	mutex   sync.Mutex
	changed *sync.Cond
	limits  limits
	// queue has the requests whose turn has not come, in flight or not.
	queue, flying []*early
	// open is the group that may go out, or nil.
	open *group
	// warm has the prefixes that the server has read.
	warm map[string]bool
}

// limits say how much may be in flight.
type limits struct {
	// width is a number of requests, and 0 until it is measured.
	width int
	// room is a number of tokens, or 0 for any.
	room int
}

func newLine() *line {
	l := &line{warm: map[string]bool{}}
	l.changed = sync.NewCond(&l.mutex)
	return l
}

func (l *line) setLimits(to limits) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.limits = to
}

// add queues a request behind the others of its case. If there are none, an urgent one goes before all.
func (l *line) add(e *early, urgent bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	place := len(l.queue)
	for urgent && place > 0 && l.queue[place-1].owner != e.owner {
		place--
	}
	l.queue = slices.Insert(l.queue, place, e)
	l.launch()
}

// of returns the queued requests of a case, or of all if that is nil.
func (l *line) of(owner *caseRun) []*early {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(l.queue), func(e *early) bool { return owner != nil && e.owner != owner })
}

// await lets a request's group go out until its reply is there, and from then on. It reports whether the request was sent at all.
func (l *line) await(e *early) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !e.landed && !e.dropped {
		l.open = &e.group
		l.launch()
	}
	for !e.landed && !e.dropped {
		l.changed.Wait()
	}
	l.queue = slices.DeleteFunc(l.queue, func(other *early) bool { return other == e })
	return !e.dropped
}

// quiet returns once nothing is in flight, and nothing goes out until the next await. It never hangs up, which may damage a server.
func (l *line) quiet() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for l.open = nil; len(l.flying) > 0; {
		l.changed.Wait()
	}
}

// drop takes the requests of a case off the queue, or those of all if that is nil, and returns those that had been sent.
func (l *line) drop(owner *caseRun) (sent []*early) {
	unwanted := l.of(owner)
	if len(unwanted) == 0 {
		return nil
	}
	l.quiet()
	for _, e := range unwanted {
		if e.dropped = true; e.sent {
			sent = append(sent, e)
		}
	}
	l.queue = slices.DeleteFunc(l.queue, func(e *early) bool { return e.dropped })
	return sent
}

// launch sends whatever may go. The caller holds the mutex.
func (l *line) launch() {
	for _, e := range l.queue {
		if l.open == nil || len(l.flying) >= max(1, l.limits.width) {
			return
		}
		if e.sent || e.group != *l.open || !l.mayJoin(e) {
			continue
		}
		e.sent, l.flying = true, append(l.flying, e)
		for _, other := range l.flying {
			other.company = max(other.company, len(l.flying))
		}
		go func() { l.land(e, e.send()) }()
	}
}

func (l *line) mayJoin(e *early) bool {
	tokens := e.tokens
	for _, other := range l.flying {
		// A prefix is cached only once it is read, so the first request that has it leads the way.
		followsCold := e.prefix != "" && e.prefix == other.prefix && !l.warm[e.prefix]
		if tokens += other.tokens; e.lone || other.lone || other.group != e.group || followsCold || l.limits.room > 0 && tokens > l.limits.room {
			return false
		}
	}
	return true
}

func (l *line) land(e *early, response client.Response) {
	const mostPrefixes = 4096
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.warm) > mostPrefixes {
		clear(l.warm)
	}
	e.response, e.landed, l.warm[e.prefix] = response, true, true
	l.flying = slices.DeleteFunc(l.flying, func(other *early) bool { return other == e })
	l.launch()
	l.changed.Broadcast()
}
