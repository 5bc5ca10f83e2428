package reduce

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/wire"
)

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (r *Reduction) shellScript() string {
	var text strings.Builder
	target := r.last.target
	url := shellescape.Quote(cmp.Or(target.ChatURL, "http://127.0.0.1:8080/v1/chat/completions"))
	fmt.Fprintf(&text, "#!/bin/sh\n# Give the server's chat URL as the argument, if it is not the one below, and then its API key if it has one.\nurl=${1:-%s}\nkey=${2:-}\n", url)
	if target.ChatURL != "" && variableName.MatchString(target.KeyVariable) {
		fmt.Fprintf(&text, "if [ \"$url\" = %s ]; then key=${key:-$%s}; fi\n", url, target.KeyVariable)
	}
	sent, defined := r.last.sent, map[wire.API]bool{}
	isOwn := func(e exchange) bool { return e.Route != nil || len(e.Headers)+len(target.Headers) > 0 }
	if text.WriteString(guardHeaders(target, sent)); slices.ContainsFunc(sent, func(e exchange) bool { return e.Route != nil }) {
		text.WriteString("api=${url%" + wire.Chat.Path() + "}\n")
	}
	for _, e := range sent {
		if api := e.Response.API; !defined[api] && !isOwn(e) {
			defined[api] = true
			text.WriteString(shellFunction(api))
		}
	}
	for i, e := range sent {
		sender := senderOf(e.Response.API)
		if isOwn(e) {
			sender = ownCommand(target, e)
		}
		line := "\nprintf %s " + shellescape.Quote(string(e.Posted())) + " | " + sender
		if gjson.GetBytes(e.Posted(), previousID).Exists() && e.Follows > 0 {
			line = fmt.Sprintf("\n# Make %s the id in reply %d.", previousID, e.Follows) + line
		}
		if e.HangUp {
			line += " --max-time 0.05"
		}
		if sent.overlaps(i) {
			if line += " &"; i+1 == len(sent) || !sent.overlaps(i+1) {
				line += "\nwait"
			}
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}

func senderOf(api wire.API) string { return strings.TrimSuffix("send_"+string(api), "_") }

// shellFunction takes the body from a pipe, as a long prompt is too long for an argument.
func shellFunction(api wire.API) string {
	url, headers := urlAndHeaders(api)
	return fmt.Sprintf(`%s() { curl -sS %s -H %s --data-binary @- "$@"; echo; }`+"\n", senderOf(api), url, strings.Join(headers, " -H "))
}

// urlAndHeaders returns quoted words, with the content type first. curl leaves out a header that has no value.
func urlAndHeaders(api wire.API) (url string, headers []string) {
	url, headers = `"$url"`, []string{`'Content-Type: application/json'`, `"Authorization:${key:+ Bearer $key}"`}
	if api != wire.Chat {
		url = `"${url%` + wire.Chat.Path() + "}" + api.Path() + `"`
	}
	for _, header := range api.Headers() {
		headers = append(headers, shellescape.Quote(header))
	}
	if name := api.KeyHeader(); name != "" {
		headers = append(headers, `"`+name+`:${key:+ $key}"`)
	}
	return url, headers
}

// guardHeaders keeps the secrets of headers from any server but the one that was sent them.
func guardHeaders(target history.Target, sent script) string {
	var variables []string
	for _, e := range sent {
		for _, header := range secret.Latest(target.Headers, e.Headers) {
			variables = append(variables, header.Variables()...)
		}
	}
	if variables == nil || target.ChatURL == "" {
		return ""
	}
	variables = slices.Compact(slices.Sorted(slices.Values(variables)))
	return fmt.Sprintf("if [ \"$url\" != %s ]; then unset %s; fi\n", shellescape.Quote(target.ChatURL), strings.Join(variables, " "))
}

// ownCommand spells out a request that has a route or headers of its own.
func ownCommand(target history.Target, e exchange) string {
	url, usual := urlAndHeaders(e.Response.API)
	words := []string{"curl", "-sS", "-w", `'\n'`}
	if e.Route != nil {
		words, url = append(words, shellescape.QuoteCommand(e.Route.CurlFlags())), `"${api%/v1}"`+shellescape.Quote(e.Route.Path)
		if rest, ofAPI := strings.CutPrefix(e.Route.Path, "/v1/"); ofAPI {
			url = `"$api"` + shellescape.Quote("/"+rest)
		}
		if !json.Valid(e.Request) {
			usual[0] = shellescape.Quote(history.TextHeader)
		}
	}
	own := secret.Latest(target.Headers, e.Headers)
	for _, word := range usual {
		if name, _, _ := strings.Cut(word[1:], ":"); !slices.ContainsFunc(own, func(header secret.Header) bool { return header.Is(name) }) {
			words = append(words, "-H", word)
		}
	}
	for _, header := range own {
		words = append(words, "-H", header.ShellWord())
	}
	if len(e.Posted()) > 0 {
		words = append(words, "--data-binary", "@-")
	}
	return strings.Join(append(words, url), " ")
}
