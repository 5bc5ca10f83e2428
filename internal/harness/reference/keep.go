package reference

import "github.com/inferdiff/inferdiff/history"

// Keep gives a reference server its own answer to a request, which it was sent ahead of time.
func Keep(r Reference, request []byte, answer history.Response) {
	if peer, is := r.(*server); is {
		peer.answers[history.RequestKey(request)] = answer
	}
}
