package selftest

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

const chatPath = "/v1/chat/completions"

// screen stands before the engine and withholds the evidence that a level lacks, so that the harness
// meets a poorer server and needs no switch of its own.
type screen struct {
	httputil.ReverseProxy
	// tokens adds up the sizes of the exchanges, whether or not the harness was told.
	tokens atomic.Int64
}

func newScreen(engine *url.URL, level Level) *screen {
	s := new(screen)
	withheld := map[Level][]string{WithLogprobs: {"return_token_ids"}, TextOnly: {"return_token_ids", "logprobs", "top_logprobs"}}[level]
	s.Rewrite = func(r *httputil.ProxyRequest) {
		r.SetURL(engine)
		if r.In.URL.Path != chatPath && r.In.URL.Path != "/v1/completions" {
			return
		}
		body, _ := io.ReadAll(r.In.Body) // The engine refuses a broken request.
		for _, key := range withheld {
			body, _ = sjson.DeleteBytes(body, key) // The paths are valid.
		}
		if gjson.GetBytes(body, "stream").Bool() {
			body, _ = sjson.SetBytes(body, "stream_options.include_usage", true)
		}
		r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	s.ModifyResponse = func(response *http.Response) error {
		// The other APIs must have usage.
		withoutUsage := level == TextOnly && strings.HasSuffix(response.Request.URL.Path, "/completions")
		response.Header.Del("Content-Length")
		response.Body, response.ContentLength = &screened{response.Body, bufio.NewReader(response.Body), s, withoutUsage, nil}, -1
		return nil
	}
	s.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	return s
}

// screened passes a reply on line by line, so that the engine notices a client that leaves a stream.
type screened struct {
	io.Closer
	lines        *bufio.Reader
	screen       *screen
	withoutUsage bool
	pending      []byte
}

func (s *screened) Read(buffer []byte) (int, error) {
	if len(s.pending) == 0 {
		// An unstreamed reply is one line, and so is each event of a stream.
		line, err := s.lines.ReadBytes('\n')
		if len(line) == 0 {
			return 0, err
		}
		data := gjson.ParseBytes(bytes.TrimPrefix(line, []byte("data: ")))
		if usage := data.Get("[usage,response.usage].0"); usage.IsObject() {
			// Messages gives no total.
			parts := usage.Get("input_tokens").Int() + usage.Get("cache_read_input_tokens").Int() + usage.Get("output_tokens").Int()
			if s.screen.tokens.Add(max(usage.Get("total_tokens").Int(), parts)); s.withoutUsage {
				line = bytes.Replace(line, []byte(usage.Raw), []byte("null"), 1)
			}
		}
		s.pending = line
	}
	count := copy(buffer, s.pending)
	s.pending = s.pending[count:]
	return count, nil
}
