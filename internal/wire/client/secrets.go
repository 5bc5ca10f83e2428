package client

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/inferdiff/inferdiff/internal/text/secret"
)

const (
	redacted = secret.Redacted
	// Shorter keys, such as "EMPTY" or "test", are words that a model may
	// write, and replacing them in its output would fake a server bug.
	distinctiveLength = 12
	// Replacing a key shorter than this, such as "1", would break an error's JSON.
	shortestLength = 4
	// A reply that was cut off may end in this much of a secret, and no more.
	harmlessPrefixLength = 5
)

var secretParameter = regexp.MustCompile(`(?i)key|token|secret|pass|pwd|auth|sig|cred|^code$`)

// secrets holds every spelling of the credentials that a server might echo.
type secrets struct {
	distinctive []string       // longest first; removed wherever they appear
	short       *regexp.Regexp // removed from errors only, as whole words; may be nil
}

// isNoWord reports whether a text is one that no model writes by chance, short as it is.
func isNoWord(text string) bool {
	const fewest = 8
	return len(text) >= fewest && strings.ContainsFunc(text, unicode.IsDigit) && strings.ContainsFunc(text, unicode.IsLetter)
}

func secretsOf(options Options, server address) secrets {
	apiKey, ofHeaders := options.APIKey, slices.Clone(options.Secrets)
	for _, header := range options.Headers {
		ofHeaders = append(ofHeaders, header.SecretsOfTarget()...)
	}
	values := append([]string{apiKey}, ofHeaders...)
	if server.user != nil {
		password, _ := server.user.Password()
		values = append(values, cmp.Or(password, server.user.Username()), basicCredentials(server.user))
	}
	parameters, _ := url.ParseQuery(server.query) // keeps the pairs that do parse
	for name, given := range parameters {
		if secretParameter.MatchString(name) {
			values = append(values, given...)
		}
	}

	var found secrets
	var short []string
	for _, value := range values {
		for _, spelling := range secret.Spellings(value) {
			if len(value) >= distinctiveLength || isNoWord(value) && slices.Contains(ofHeaders, value) {
				found.distinctive = append(found.distinctive, spelling)
			} else if len(value) >= shortestLength {
				short = append(short, wholeWord(spelling))
			}
		}
	}
	if apiKey != "" && len(apiKey) < distinctiveLength {
		found.distinctive = append(found.distinctive, secret.Spellings("Bearer "+apiKey)...)
	}
	slices.SortStableFunc(found.distinctive, func(a, b string) int { return len(b) - len(a) })
	if len(short) > 0 {
		found.short = regexp.MustCompile(strings.Join(short, "|"))
	}
	return found
}

func basicCredentials(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

var startsWithWord, endsWithWord = regexp.MustCompile(`^\w`), regexp.MustCompile(`\w$`)

func wholeWord(text string) string {
	pattern := regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD"))
	if startsWithWord.MatchString(text) {
		pattern = `\b` + pattern
	}
	if endsWithWord.MatchString(text) {
		pattern += `\b`
	}
	return pattern
}

// scrubOutput cleans bytes that may hold a model's output.
func (s secrets) scrubOutput(body []byte) []byte {
	for _, secret := range s.distinctive {
		if bytes.Contains(body, []byte(secret)) {
			body = bytes.ReplaceAll(body, []byte(secret), []byte(redacted))
		}
	}
	return body
}

// scrubError cleans bytes that are the server's own words.
func (s secrets) scrubError(body []byte) []byte {
	body = s.scrubOutput(body)
	if s.short != nil && s.short.Match(body) {
		body = s.short.ReplaceAllLiteral(body, []byte(redacted))
	}
	return body
}

func (s secrets) scrubText(text string) string {
	return string(s.scrubError([]byte(text)))
}

// scrubCut cleans the end of a body that may have been cut inside a secret.
func (s secrets) scrubCut(body []byte) []byte {
	for _, secret := range s.distinctive {
		for length := len(secret) - 1; length > harmlessPrefixLength; length-- {
			if kept, ok := bytes.CutSuffix(body, []byte(secret[:length])); ok {
				return append(kept, redacted...)
			}
		}
	}
	return body
}

func (c *Client) explainDenial(answer string) error {
	switch advice := cmp.Or(c.options.KeyAdvice, "set "+secret.TargetKey); {
	case c.address.user != nil:
		return fmt.Errorf("%s refuses the user and password in its URL (%s); for an API key, leave them out and %s", c.URL(), answer, advice)
	case c.options.APIKey != "":
		return fmt.Errorf("%s refuses the API key (%s); %s", c.URL(), answer, cmp.Or(c.options.KeyAdvice, advice+" to a valid one"))
	default:
		return fmt.Errorf("%s wants an API key (%s); %s", c.URL(), answer, advice)
	}
}
