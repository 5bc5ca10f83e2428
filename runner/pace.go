package runner

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

// pace is how a case's requests go out.
type pace int

const (
	// inTurn sends each request once all before it is done.
	inTurn pace = iota
	// inSingleFile sends one at a time too, but does not wait for the reference.
	inSingleFile
	// inStages gives the case the server to itself. Sentinels go together, and so do the requests between them.
	inStages
	// amongOthers sends them together, and with those of other such cases.
	amongOthers
)

const fidelity = "fidelity"

func (c *caseRun) pace() pace {
	t, s := c.target, c.scenario
	switch {
	case c.isHeldBack():
		return inTurn
	case c.mayOverlap() && t.line.limits.width > 1 && s.WatchesForDamage():
		return inStages
	case c.mayOverlap() && t.line.limits.width > 1:
		return amongOthers
	// A baseline asks each question twice running, and counters must be read around each request.
	case (s.Traffic() > 0 || c.hasCheck(fidelity) && s.RoundsAreIndependent()) && t.reference.Abilities().Live && !c.rules.Record && !t.ReadsCounters && !t.sharesDevice():
		return inSingleFile
	}
	return inTurn
}

// isHeldBack is true of a puppet's cases too, whose planning sends requests.
func (c *caseRun) isHeldBack() bool {
	t := c.target
	return t.parallel < 2 || c.alone != nil || t.scripter != nil || t.process.Gone != ""
}

// mayOverlap reports whether load would leave the case's verdict as it is on a healthy server, and could save time.
func (c *caseRun) mayOverlap() bool {
	t, s := c.target, c.scenario
	switch {
	case !s.Independent, c.isKnownToFail(), slices.Contains(t.troubled, s.Scenario):
		return false
	// Many a server gives the same bits only to a request that is alone, and this run may become another's reference.
	case t.Declared.BitDeterministic && !t.given.InProcess && (s.NeedsReference || s.WatchesForDamage()):
		return false
	// Only the engine measures the noise of any batch. Other references were asked alone.
	case s.NeedsReference:
		return t.reference.Abilities().HasModel && !c.rules.Record && t.takesPadding(s)
	case s.Traffic() > 0:
		return true
	}
	return !t.ReadsCounters && !t.draftsOnlyAlone && t.takesPadding(s)
}

// isKnownToFail marks a case that would have to run twice.
func (c *caseRun) isKnownToFail() bool {
	return slices.ContainsFunc(c.recorder.Run().KnownFailing, func(known history.KnownFailure) bool {
		return (known.Target == "" || known.Target == c.target.Name) && slices.Contains(known.Cases, c.scenario.Name)
	})
}

// sharesDevice reports whether the server and its reference would take processors from each other.
func (t *target) sharesDevice() bool {
	// A server that answers so many at once as fast as one is not bound by this machine's cores.
	const unbound = 16
	described := t.reference.Describe()
	switch {
	case described == nil || !t.Client.IsLocal() || t.peer != nil && !t.peer.Client.IsLocal():
		return false
	case described.Server == nil && !strings.HasPrefix(described.Backend, "cpu"):
		return true
	}
	return !t.given.InProcess && t.line.limits.width < unbound
}

// giveWayToReference lets the requests in flight land, if they would compete with it.
func (t *target) giveWayToReference() {
	if t.reference.Abilities().Live && t.sharesDevice() {
		t.line.quiet()
	}
}
