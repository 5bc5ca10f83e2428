package reports

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/oracles"
)

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// resendCommand must not hand a secret to a server that this process did not send it to, and a stored run could pair any of the reader's variables with any URL.
func resendCommand(run *history.Run, target history.Target, sent oracles.Evidence, requestFile string) string {
	words, usual := []string{"curl", sent.API.URL(target.ChatURL)}, []string{"Content-Type: application/json"}
	body := []string{"--data-binary", shellescape.Quote("@" + requestFile)}
	if route := sent.Route; route != nil {
		words = slices.Concat([]string{"curl"}, route.CurlFlags(), []string{"--url", route.URL(target.ChatURL)})
		if len(sent.Request) == 0 || route.Method == http.MethodHead {
			usual, body = nil, nil
		} else if !json.Valid(sent.Request) {
			usual = []string{history.TextHeader}
		}
	}
	own, command := secret.Latest(target.Headers, sent.Headers), []string{shellescape.QuoteCommand(words)}
	isOwn := func(name string) bool {
		return slices.ContainsFunc(own, func(header secret.Header) bool { return header.Is(name) })
	}
	for _, line := range append(usual, sent.API.Headers()...) {
		if name, _ := secret.Header(line).Split(); !isOwn(name) {
			command = append(command, "-H", shellescape.Quote(line))
		}
	}
	for _, header := range own {
		if name, _ := header.Split(); run.Stored && header.Variables() != nil {
			header = secret.Header(name + ": YOUR-VALUE")
		}
		// curl would read a file for a header that starts with @.
		if _, err := secret.ParseHeader(string(header)); err == nil {
			command = append(command, "-H", header.ShellWord())
		}
	}
	command = append(command, body...)
	if variableName.MatchString(target.KeyVariable) {
		key := map[bool]string{true: "YOUR-KEY", false: "$" + target.KeyVariable}[run.Stored]
		if name := sent.API.KeyHeader(); name != "" && !isOwn(name) {
			command = append(command, `-H "`+name+": "+key+`"`)
		}
		if !isOwn("Authorization") {
			command = append(command, `-H "Authorization: Bearer `+key+`"`)
		}
	}
	return strings.Join(command, " ")
}
