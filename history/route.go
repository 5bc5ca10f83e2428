package history

import (
	"net/http"
	"strings"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// Route is where a raw request went. The exchange's Request is its body, and its Response is not read as a chat reply.
type Route struct {
	Method string `json:"method"`
	// Path hangs from the server's root, and may have a query.
	Path string `json:"path"`
}

func (r Route) String() string { return r.Method + " " + r.Path }

// TextHeader goes with a raw request whose body is not JSON.
const TextHeader = "Content-Type: text/plain; charset=utf-8"

// URL returns the route's on the server that has the given one for chat completions.
func (r Route) URL(chatURL string) string {
	return wire.RouteURL(strings.TrimSuffix(chatURL, wire.Chat.Path()), r.Path)
}

// CurlFlags have curl send the method, and the path as it is.
func (r Route) CurlFlags() []string {
	if r.Method == http.MethodHead {
		return []string{"--globoff", "--head"}
	}
	return []string{"--globoff", "-X", r.Method}
}

// rawSample is never Answered, so the checks of chat replies pass it by. Its Reply has only an error, at a status outside 2xx.
func rawSample(exchange Exchange) *Sample {
	s := &Sample{Exchange: exchange}
	if r := exchange.Response; r.Status < http.StatusOK || r.Status >= http.StatusMultipleChoices {
		s.Reply.Error = wire.Parse(r.Status, r.ContentType, r.Body).Error
	}
	return s
}
