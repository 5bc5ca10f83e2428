package scenarios

import (
	"slices"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// checkSource makes sure that a step's messages come from exactly one place.
func checkSource(node *strictyaml.Node) error {
	var messages *strictyaml.Node
	if request := node.Get("request"); request != nil {
		messages = request.Get("messages")
	}
	sources := slices.DeleteFunc([]*strictyaml.Node{node.Get("task"), node.Get("again"), node.Get("after"), node.Get("http"), messages},
		func(source *strictyaml.Node) bool { return source == nil })
	if len(sources) == 0 {
		return node.Errorf(`a step needs "task", "again", "after", "http", or a "request" with "messages"`)
	}
	if len(sources) > 1 {
		return sources[1].Errorf(`a step takes only one of "task", "again", "after", "http" and a request's "messages"`)
	}
	for _, key := range []string{"results", "user"} {
		if node.Get(key) != nil && node.Get("after") == nil {
			return node.Get(key).Errorf(`%q needs "after", to name the step whose reply it follows`, key)
		}
	}
	for _, key := range []string{"system", "pad"} {
		if node.Get(key) != nil && node.Get("task") == nil {
			return node.Get(key).Errorf("%q needs a task in the same step", key)
		}
	}
	return nil
}
