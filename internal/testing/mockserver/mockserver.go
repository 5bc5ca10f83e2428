// Package mockserver is a scripted chat server for specs. Like the smallest real servers, it
// gives text alone unless told otherwise.
package mockserver

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/onsi/ginkgo/v2"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
)

// Script says how the server behaves.
type Script struct {
	// Say returns the reply to a request, given its last message.
	Say func(question string) string
	// Intercept, if set, may answer a request itself, and reports whether it did.
	Intercept func(w http.ResponseWriter, r *http.Request, asked history.Request) bool
	Streams   bool
	// CountPrompt, if set, gives the prompt tokens of the usage.
	CountPrompt func(prompt string) int
}

// Server is a running Script.
type Server struct {
	*httptest.Server
	script Script
	mutex  sync.Mutex
	bodies []string
}

// Start serves the script on loopback until the spec ends.
func Start(script Script) *Server {
	s := &Server{script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.chat)
	s.Server = httptest.NewServer(mux)
	ginkgo.DeferCleanup(s.Close)
	return s
}

// Bodies returns the chat requests so far, as they arrived.
func (s *Server) Bodies() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.bodies)
}

func (s *Server) chat(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A spec that cuts its own request short looks at the client.
	s.mutex.Lock()
	s.bodies = append(s.bodies, string(body))
	s.mutex.Unlock()

	asked := history.ReadRequest(body)
	if s.script.Intercept != nil && s.script.Intercept(w, r, asked) {
		return
	}
	type object = map[string]any
	message := object{"role": "assistant", "content": s.script.Say(asked.Messages[len(asked.Messages)-1].Text)}
	choice := object{"index": 0, "finish_reason": "stop"}
	reply := object{"choices": []object{choice}}
	streamed := asked.Stream && s.script.Streams
	if s.script.CountPrompt != nil && (!streamed || gjson.GetBytes(body, "stream_options.include_usage").Bool()) {
		reply["usage"] = object{"prompt_tokens": s.script.CountPrompt(asked.Text()), "completion_tokens": 1}
	}
	format := "%s"
	if choice["message"] = message; streamed {
		delete(choice, "message")
		choice["delta"], format = message, "data: %s\n\ndata: [DONE]\n\n"
	}
	encoded, _ := json.Marshal(reply) // Strings and numbers always encode.
	fmt.Fprintf(w, format, encoded)
}
