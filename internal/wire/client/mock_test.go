package client_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// dialect is a mock server. Every dialect in these specs is derived from a
// description of the server that it is named after, and none is a recording.
type dialect struct {
	// intercept returns a handler for a chat request that gets no ordinary reply.
	intercept func(request gjson.Result) http.HandlerFunc
	// routes maps a method and path to a JSON body.
	routes map[string]string
	// logprob is the JSON of every logprob; if empty, the parameter is ignored.
	logprob                                  string
	streams, streamLogprobs, usage, tokenIDs bool

	mutex    sync.Mutex
	requests []gjson.Result
}

func (d *dialect) chatRequests() []gjson.Result {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.requests
}

func (d *dialect) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if known, ok := d.routes[r.Method+" "+r.URL.Path]; ok {
		fmt.Fprint(w, known)
		return
	}
	if r.URL.Path != "/v1/chat/completions" {
		http.NotFound(w, r)
		return
	}
	request := gjson.ParseBytes(body)
	d.mutex.Lock()
	d.requests = append(d.requests, request)
	d.mutex.Unlock()
	if d.intercept != nil {
		if handler := d.intercept(request); handler != nil {
			handler(w, r)
			return
		}
	}
	fmt.Fprint(w, d.reply(request))
}

func (d *dialect) reply(request gjson.Result) string {
	streamed := d.streams && request.Get("stream").Bool()
	extras, usage := `"finish_reason":"length"`, ""
	if d.logprob != "" && request.Get("logprobs").Bool() && (!streamed || d.streamLogprobs) {
		token := `"token":"One","logprob":` + d.logprob
		top := strings.TrimSuffix(strings.Repeat("{"+token+"},", int(request.Get("top_logprobs").Int())), ",")
		extras += `,"logprobs":{"content":[{` + token + `,"top_logprobs":[` + top + `]}]}`
	}
	if d.tokenIDs && request.Get("return_token_ids").Bool() {
		extras += `,"token_ids":[7]`
	}
	if d.usage && (!streamed || request.Get("stream_options.include_usage").Bool()) {
		usage = `,"usage":{"prompt_tokens":9,"completion_tokens":1}`
	}
	if streamed {
		return `data: {"choices":[{"delta":{"content":"One"},` + extras + `}]` + usage + "}\n\n"
	}
	return `{"choices":[{"message":{"content":"One"},` + extras + `}]` + usage + "}"
}

// when intercepts the requests that have all the given fields.
func when(handler http.HandlerFunc, fields ...string) func(gjson.Result) http.HandlerFunc {
	return func(request gjson.Result) http.HandlerFunc {
		for _, field := range fields {
			if !request.Get(field).Exists() {
				return nil
			}
		}
		return handler
	}
}

// named makes a server that lists these models and serves only by name.
func named(names ...string) *dialect {
	var entries []string
	for _, name := range names {
		entries = append(entries, fmt.Sprintf(`{"id":%q}`, name))
	}
	return &dialect{
		routes: map[string]string{"GET /v1/models": `{"data":[` + strings.Join(entries, ",") + `]}`},
		intercept: func(request gjson.Result) http.HandlerFunc {
			asked := request.Get("model").Str
			if asked == "" {
				return answer(400, `{"error":{"message":"model is required"}}`)
			}
			for _, name := range names {
				if name == asked || name == asked+":latest" {
					return nil
				}
			}
			return answer(404, `{"error":{"message":"model '`+asked+`' not found"}}`)
		},
	}
}
