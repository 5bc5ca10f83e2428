package secret

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"
)

// HeaderPrefix begins the names of the only variables that a scenario may read, since its file may come from anyone.
const HeaderPrefix = "INFERDIFF_HEADER_"

// Header is a line such as "X-Key: ${KEY}", whose variables are those of the environment.
type Header string

var (
	headerName     = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	headerVariable = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)
	bareVariable   = regexp.MustCompile(`(^|\s)\$[A-Z_][A-Z\d_]*$`)
	notInAName     = regexp.MustCompile(`\W`)
	// These say where a request goes, and how it and its reply are framed.
	transportHeaders = []string{"host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "trailer", "accept-encoding"}
)

// NewHeader checks a header. Its errors never quote the value.
func NewHeader(name, value string) (Header, error) {
	switch value = strings.TrimSpace(value); {
	case !headerName.MatchString(name):
		return "", errors.New("a header's name has letters, digits and dashes, and a colon comes between it and the value")
	case slices.Contains(transportHeaders, strings.ToLower(name)):
		return "", fmt.Errorf("the header %s cannot be set", name)
	case value == "":
		return "", fmt.Errorf("the header %s is empty", name)
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", fmt.Errorf("the header %s holds a line break or another control character", name)
	case bareVariable.MatchString(value), strings.Contains(headerVariable.ReplaceAllString(value, ""), "${"):
		return "", fmt.Errorf("in the header %s, write a variable of the environment as ${NAME}", name)
	}
	return Header(name + ": " + value), nil
}

// ParseHeader is NewHeader for a whole line.
func ParseHeader(line string) (Header, error) {
	name, value, found := strings.Cut(line, ":")
	if !found {
		name = ""
	}
	return NewHeader(name, value)
}

// Split returns the name, and the value as it is written.
func (h Header) Split() (name, value string) {
	name, value, _ = strings.Cut(string(h), ":")
	return name, strings.TrimSpace(value)
}

// Variables lists those that the value names.
func (h Header) Variables() (names []string) {
	for _, match := range headerVariable.FindAllStringSubmatch(string(h), -1) {
		names = append(names, match[1])
	}
	return names
}

// CheckVariables returns an error unless each variable has a value that a header can carry.
func (h Header) CheckVariables() error {
	name, _ := h.Split()
	for _, variable := range h.Variables() {
		if value := valueOf(variable); value == "" {
			return fmt.Errorf("the header %s takes its value from %s, which is not set", name, variable)
		} else if strings.ContainsFunc(value, unicode.IsControl) {
			return fmt.Errorf("the header %s takes its value from %s, which holds a line break or another control character", name, variable)
		}
	}
	return nil
}

func valueOf(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }

// Expand returns the name, and the value to send.
func (h Header) Expand() (name, value string) {
	name, value = h.Split()
	return name, headerVariable.ReplaceAllStringFunc(value, func(use string) string { return valueOf(use[2 : len(use)-1]) })
}

// Secrets returns the values of the header's variables, and a written value that looks like a credential.
func (h Header) Secrets() (values []string) {
	for _, variable := range h.Variables() {
		values = append(values, valueOf(variable))
	}
	if h.spellsSecret() {
		_, value := h.Expand()
		values = append(values, value)
	}
	for _, value := range values {
		if scheme := authScheme.FindString(value); scheme != "" {
			values = append(values, value[len(scheme):])
		}
	}
	return values
}

// SecretsOfTarget adds what looks random in a written value, whatever the header's name: a shell may have put it there.
func (h Header) SecretsOfTarget() []string {
	values := h.Secrets()
	_, value := h.Split()
	for _, word := range tokenLike.FindAllString(headerVariable.ReplaceAllString(value, " "), -1) {
		if slices.ContainsFunc(longRun.FindAllString(word, -1), isMixed) || uuid.MatchString(word) {
			values = append(values, word)
		}
	}
	return values
}

// SecretsOfStep leaves out a written word, as in "Bearer invalid". It is there to be refused, and errors must keep their own words.
func (h Header) SecretsOfStep() []string {
	if h.Variables() != nil {
		return h.Secrets()
	}
	return slices.DeleteFunc(h.Secrets(), func(value string) bool { return plainWord.MatchString(authScheme.ReplaceAllString(value, "")) })
}

var (
	tokenLike = regexp.MustCompile(`[\w.~+/-]+`)
	longRun   = regexp.MustCompile(`[[:alnum:]]{12,}`)
	uuid      = regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
	plainWord = regexp.MustCompile(`^[A-Za-z][a-z]{0,10}$`)
)

// isMixed is false of words and numbers, which a reply may rightly hold.
func isMixed(run string) bool {
	return strings.ContainsFunc(run, unicode.IsLetter) && strings.ContainsFunc(run, unicode.IsDigit) ||
		strings.ContainsFunc(run, unicode.IsLower) && strings.ContainsFunc(run[1:], unicode.IsUpper) && len(run) >= 24
}

var authScheme = regexp.MustCompile(`^(?i:bearer|basic|token|api-?key) +`)

func (h Header) spellsSecret() bool {
	name, value := h.Split()
	written := strings.TrimSpace(headerVariable.ReplaceAllString(authScheme.ReplaceAllString(value, ""), ""))
	// Beside a variable, a short text is a label, as in "session=${ID}".
	const longestLabel = 12
	return IsName(name) && (h.Variables() == nil || len(written) > longestLabel) || len(captured(selfEvident, " "+value)) > 0
}

// Public returns a scenario's header as it may be stored and shown: with a variable in place of a written credential.
func (h Header) Public() Header {
	if h.spellsSecret() {
		return h.Withheld()
	}
	return h
}

// PublicOfTarget is Public for a target's header, any written value of which may be a secret that a shell put there.
func (h Header) PublicOfTarget() Header {
	if h.Variables() == nil {
		return h.Withheld()
	}
	return h.Public()
}

// Withheld returns the header with a variable that is named after it as its whole value.
func (h Header) Withheld() Header {
	name, _ := h.Split()
	name = strings.ReplaceAll(name, "{", "") // A line that was never checked may name a variable here too.
	return Header(name + ": ${" + HeaderPrefix + strings.ToUpper(notInAName.ReplaceAllString(name, "_")) + "}")
}

// HeaderVariables lists the variables that are set for scenarios to read.
func HeaderVariables() (names []string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, HeaderPrefix) && !notInAName.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}

// ShellWord spells the header for a shell, which then reads its variables.
func (h Header) ShellWord() string {
	var word strings.Builder
	texts := headerVariable.Split(string(h), -1)
	for i, variable := range h.Variables() {
		if texts[i] != "" {
			word.WriteString(shellescape.Quote(texts[i]))
		}
		word.WriteString(`"${` + variable + `}"`)
	}
	if last := texts[len(texts)-1]; last != "" {
		word.WriteString(shellescape.Quote(last))
	}
	return word.String()
}

// Latest keeps the last header of each name, as a request does.
func Latest(lines ...[]string) (headers []Header) {
	for _, line := range slices.Concat(lines...) {
		name, _ := Header(line).Split()
		headers = append(slices.DeleteFunc(headers, func(earlier Header) bool { return earlier.Is(name) }), Header(line))
	}
	return headers
}

// Is reports whether the header has a name.
func (h Header) Is(name string) bool {
	own, _ := h.Split()
	return strings.EqualFold(own, name)
}
