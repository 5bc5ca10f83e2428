package mockedservers_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

type object = map[string]any

// dialect is how a server differs from the bundled engine.
type dialect struct {
	// ignores lists the request fields that the server does not read.
	ignores []string
	// refuse returns the body of a 400, or "".
	refuse func(asked gjson.Result) string
	// rewrite changes a whole reply or one chunk.
	rewrite func(*piece)
	// beforeWhole and beforeStream come ahead of a reply's first byte.
	beforeWhole, beforeStream string
	// busy, if set, is the body of the 429 that a second request at a time gets.
	busy   string
	routes map[string]http.HandlerFunc
}

// piece is a whole reply or one chunk. The engine is always asked for ids and usage, so a dialect has them to work with.
type piece struct {
	asked  gjson.Result
	fields object
	// choices point into fields.
	choices []object
	// usage is nil in all but the last chunk. It has only the three totals.
	usage object
	// engine is the piece as the engine sent it.
	engine  gjson.Result
	dropped bool
}

func (p *piece) streamed() bool { return p.asked.Get("stream").Bool() }

func (p *piece) drafts() (proposed, accepted int64) {
	details := p.engine.Get("usage.completion_tokens_details")
	accepted = details.Get("accepted_prediction_tokens").Int()
	return accepted + details.Get("rejected_prediction_tokens").Int(), accepted
}

func (p *piece) hideIDs() {
	delete(p.fields, "prompt_token_ids")
	for _, choice := range p.choices {
		delete(choice, "token_ids")
	}
}

func (p *piece) hideUnaskedUsage() {
	p.dropped = p.streamed() && p.usage != nil && !p.asked.Get("stream_options.include_usage").Bool()
}

func (p *piece) renameFinish(to string, from ...string) {
	for _, choice := range p.choices {
		for _, reason := range from {
			if choice["finish_reason"] == reason {
				choice["finish_reason"] = to
			}
		}
	}
}

// serve puts the dialect in front of an engine until the spec ends, and returns its URL.
func (d dialect) serve(engine string) string {
	mux := http.NewServeMux()
	for pattern, handler := range d.routes {
		mux.Handle(pattern, handler)
	}
	var seat sync.Mutex
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // The engine refuses a broken request.
		if d.refuse != nil {
			if refusal := d.refuse(gjson.ParseBytes(body)); refusal != "" {
				http.Error(w, refusal, http.StatusBadRequest)
				return
			}
		}
		if d.busy != "" {
			if !seat.TryLock() {
				http.Error(w, d.busy, http.StatusTooManyRequests)
				return
			}
			defer seat.Unlock()
		}
		d.chat(r.Context(), w, engine, string(body))
	})
	server := httptest.NewServer(mux)
	DeferCleanup(server.Close)
	return server.URL
}

func (d dialect) chat(ctx context.Context, w http.ResponseWriter, engine, body string) {
	asked, opening := gjson.Parse(body), d.beforeWhole
	for _, key := range d.ignores {
		body, _ = sjson.Delete(body, key) // The paths are valid.
	}
	body, _ = sjson.Set(body, "return_token_ids", true)
	if asked.Get("stream").Bool() {
		body, _ = sjson.Set(body, "stream_options.include_usage", true)
		opening = d.beforeStream
	}
	post(ctx, w, engine+"/v1/chat/completions", body, func(reply io.Reader) {
		fmt.Fprint(w, opening)
		// An unstreamed reply is one line, and so is each event of a stream.
		for lines := bufio.NewReader(reply); ; {
			line, err := lines.ReadString('\n')
			fmt.Fprint(w, d.translate(asked, line))
			if err != nil || http.NewResponseController(w).Flush() != nil {
				return
			}
		}
	})
}

func (d dialect) translate(asked gjson.Result, line string) string {
	data := strings.TrimPrefix(line, "data: ")
	p := &piece{asked: asked, engine: gjson.Parse(data)}
	if json.Unmarshal([]byte(data), &p.fields) != nil {
		return line
	}
	p.choices = objects(p.fields["choices"])
	p.usage, _ = p.fields["usage"].(object)
	delete(p.usage, "prompt_tokens_details")
	delete(p.usage, "completion_tokens_details")
	if d.rewrite(p); p.dropped {
		return ""
	}
	encoded, _ := json.Marshal(p.fields) // They have just been read as JSON.
	return strings.TrimSuffix(line, data) + string(encoded) + "\n"
}

func objects(list any) (found []object) {
	items, _ := list.([]any)
	for _, item := range items {
		if o, ok := item.(object); ok {
			found = append(found, o)
		}
	}
	return found
}

// post gives use the engine's answer if that has the status 200, and otherwise passes it on.
func post(ctx context.Context, w http.ResponseWriter, url, body string, use func(io.Reader)) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewBufferString(body)) // The URL is the engine's.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer func() { _ = response.Body.Close() }()
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	if w.WriteHeader(response.StatusCode); response.StatusCode == http.StatusOK {
		use(response.Body)
	} else {
		_, _ = io.Copy(w, response.Body)
	}
}
