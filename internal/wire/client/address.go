package client

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	chatPath   = "/chat/completions"
	modelsPath = "/models"
	exampleURL = "http://127.0.0.1:8080"
)

var versionSuffix, otherRoute = regexp.MustCompile(`/v\d+$`), regexp.MustCompile(`^(.*/v\d+)/(responses|messages)$`)

// address is a server's URL, with the parts that may be secret set aside.
type address struct {
	api   string // what the OpenAI routes hang from, such as http://host/prefix/v1
	root  string // what the server's own routes hang from, such as http://host/prefix
	user  *url.Userinfo
	query string
}

func parseAddress(text string) (address, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return address{}, errors.New("the server's URL is empty; write it like " + exampleURL)
	}
	parsed, problem := parseURL(text)
	if problem != "" {
		return address{}, fmt.Errorf("bad server URL %q: %s; write it like %s", withoutCredentials(text), problem, exampleURL)
	}

	path := strings.TrimRight(parsed.EscapedPath(), "/")
	if base, ok := strings.CutSuffix(path, chatPath); ok {
		path = base
	} else if route := otherRoute.FindStringSubmatch(path); route != nil {
		path = route[1]
	} else if !versionSuffix.MatchString(path) {
		path += "/v1"
	}
	origin := (&url.URL{Scheme: parsed.Scheme, Host: strings.ToLower(parsed.Host)}).String()
	return address{
		api:   origin + path,
		root:  origin + versionSuffix.ReplaceAllString(path, ""),
		user:  parsed.User,
		query: parsed.RawQuery,
	}, nil
}

// parseURL words its own problems, because the standard library's quote the
// input, password and all.
func parseURL(text string) (parsed *url.URL, problem string) {
	hasScheme := strings.Contains(text, "://")
	if !hasScheme {
		if strings.HasPrefix(text, ":") {
			text = "127.0.0.1" + text
		}
		text = "http://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return nil, "it cannot be parsed"
	}
	port, portErr := strconv.Atoi(parsed.Port())
	switch {
	case parsed.Scheme != "http" && parsed.Scheme != "https":
		return nil, "the scheme must be http or https"
	case strings.Trim(parsed.Hostname(), "0123456789.") == "" && strings.Count(parsed.Hostname(), ".") != 3,
		strings.HasSuffix(parsed.Host, ":"):
		return nil, "it lacks a host or a port"
	case parsed.Port() != "" && (portErr != nil || port < 1 || port > math.MaxUint16):
		return nil, "the port must be from 1 to 65535"
	case strings.Contains(parsed.EscapedPath()+parsed.RawQuery+parsed.Fragment, "@"):
		return nil, "percent-encode any /, ? or # in the password, and any @ after the host"
	}
	if !hasScheme && port == 443 {
		parsed.Scheme = "https"
	}
	return parsed, ""
}

// withoutCredentials works on text that need not be a valid URL.
func withoutCredentials(text string) string {
	// Either mark may be part of a secret that the other sets off.
	text, query, _ := strings.Cut(text, "?")
	if strings.Contains(query, "@") {
		return "…"
	}
	if at := strings.LastIndex(text, "@"); at >= 0 {
		text = "…" + text[at:]
	}
	return strayEnd.ReplaceAllString(text, "$1…")
}

// strayEnd matches from where a URL stops being one: a password with no host after it, a fragment, or a second word.
var strayEnd = regexp.MustCompile(`(?s)(?:(:)\d*[^\d/:\]]|[#\s]).*`)

// Origin returns the scheme, host and port of a server's URL, or "" for a bad one.
func Origin(text string) string {
	parsed, problem := parseURL(strings.TrimSpace(text))
	if problem != "" {
		return ""
	}
	port := cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme])
	return parsed.Scheme + "://" + net.JoinHostPort(strings.ToLower(parsed.Hostname()), port)
}

// HasLogin reports whether a server's URL has a user, which is sent in place of any key.
func HasLogin(text string) bool {
	parsed, problem := parseURL(strings.TrimSpace(text))
	return problem == "" && parsed.User != nil
}

// IsPlainByDefault reports whether a URL names another machine by neither scheme nor port, so that nobody chose plain HTTP.
func IsPlainByDefault(text string) bool {
	parsed, problem := parseURL(strings.TrimSpace(text))
	if problem != "" || strings.Contains(text, "://") || parsed.Port() != "" {
		return false
	}
	return !isLoopback(parsed.Hostname())
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host) // A name is no loopback address.
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// String gives the shortest form that parses back to the same routes.
func (a address) String() string {
	for _, form := range []string{a.root, a.api} {
		if again, err := parseAddress(form); err == nil && again.api == a.api {
			return form
		}
	}
	return a.api + chatPath
}
