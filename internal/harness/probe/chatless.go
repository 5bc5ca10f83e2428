package probe

import (
	"net/http"
	"slices"

	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/scenarios"
)

// goesWithoutChat readies a server that has turned the chat probes down, as one of an embedding or a base model does,
// if no case needs chat.
func goesWithoutChat(target *endpoint.Endpoint, model string, cases []scenarios.Case) bool {
	if len(target.Probes) == 0 || slices.ContainsFunc(cases, scenarios.Case.NeedsChat) {
		return false
	}
	refusals := []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusInternalServerError}
	if last := target.Probes[len(target.Probes)-1].Response; !last.Refused() && !slices.Contains(refusals, last.Status) {
		return false
	}
	target.Unprobed, target.Model, target.Streaming = false, model, !target.Declared.Lacks("streaming")
	return true
}
