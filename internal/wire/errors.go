package wire

import (
	"cmp"
	"html"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const (
	excerptBytes = 200
	messageBytes = 2000
	pageBytes    = 16 << 10 // how much of a web page is searched for its gist
)

// ServerError is an error that a server reported. Its fields are the server's
// own text, so quote them before they reach a terminal.
type ServerError struct {
	// Message is never empty. Code holds a numeric code as its digits.
	Message, Type, Code string
}

// The ways in which servers say that a prompt does not fit. A bare mention of
// the context will not do: "context canceled" and "context deadline exceeded"
// are other failures.
var contextExceededPattern = regexp.MustCompile(`(?i)` + strings.Join([]string{
	`context_length_exceeded|exceed_context_size`,
	`max(imum)?[ _-](context|model|sequence|seq|prompt|input|allowed)[ _-]len`,
	`prompt has \d+ tokens.{0,40}at most`,
	`(exceed|longer than|larger than|greater than|too (long|large)|not fit).{0,80}(context[ _-](length|size|window|limit)|n_ctx|max_ctx)`,
	`context[ _-](length|size|window|limit).{0,40}(exceeded|is only)`,
	`(prompt|input|conversation)( is)? too long`,
	"`inputs` (must have less than|tokens \\+ `max_new_tokens` must be)",
}, "|"))

// ContextExceeded reports whether the server openly refused the prompt's
// length. It is false of a nil error.
func (e *ServerError) ContextExceeded() bool {
	return e != nil && contextExceededPattern.MatchString(e.Code+"\n"+e.Type+"\n"+e.Message)
}

var statedContextPattern = regexp.MustCompile(`(?i)` +
	`(?:context[ _-](?:length|size|window|limit)|max(?:imum)?[ _-]\w+[ _-]len\w*|n_ctx|max_ctx|at most|less than|<=)[^\d,;.]{0,20}(\d[\d,]+)|(\d[\d,]+) maximum`)

// StatedContext returns the number of tokens that a refusal for length gives as the limit, or 0.
func (e *ServerError) StatedContext() int {
	match := statedContextPattern.FindStringSubmatch(e.Message)
	if match == nil {
		return 0
	}
	tokens, _ := strconv.ParseInt(strings.ReplaceAll(match[1]+match[2], ",", ""), 10, 32) // One that overflows is as good as the largest.
	return int(tokens)
}

// shapedError finds the error in a JSON object, or returns nil.
func shapedError(object gjson.Result) *ServerError {
	switch nested := object.Get("error"); {
	case nested.IsObject() && len(nested.Map()) > 0:
		return errorFromFields(nested)
	case nested.Str != "":
		return &ServerError{Message: shorten(nested.Str, messageBytes), Type: object.Get("error_type").Str}
	case object.Get("object").Str == "error" || object.Get("type").Str == "error":
		return errorFromFields(object)
	}
	if detail := object.Get("detail"); detail.Type != gjson.Null && !object.Get("choices").Exists() {
		return detailError(detail)
	}
	return nil
}

func errorFromFields(fields gjson.Result) *ServerError {
	return &ServerError{
		Message: shorten(cmp.Or(fields.Get("message").String(), excerpt(sourceText(fields))), messageBytes),
		Type:    excerpt(fields.Get("type").Str),
		Code:    excerpt(cmp.Or(fields.Get("code").String(), fields.Get("http_status_code").String())),
	}
}

// detailError reads FastAPI's errors: a sentence, or a list of invalid fields.
func detailError(detail gjson.Result) *ServerError {
	if detail.IsObject() {
		return errorFromFields(detail)
	}
	var problems []string
	eachElement(detail, func(problem gjson.Result) {
		var place []string
		eachElement(problem.Get("loc"), func(step gjson.Result) { place = append(place, step.String()) })
		sentence := cmp.Or(problem.Get("msg").Str, problem.String())
		if len(place) > 0 {
			sentence = strings.Join(place, ".") + ": " + sentence
		}
		problems = append(problems, sentence)
	})
	message := cmp.Or(strings.Join(problems, "; "), detail.Str, sourceText(detail))
	return &ServerError{Message: shorten(message, messageBytes)}
}

var malformedErrorPattern = regexp.MustCompile(`^\{\s*"error"\s*:\s*"`)

// malformedError reads {"error": "text"} whose text was not escaped, as
// transformers sends in streams. It returns nil for anything else.
func malformedError(text string) *ServerError {
	opening := malformedErrorPattern.FindString(text)
	if opening == "" {
		return nil
	}
	message := strings.TrimSuffix(strings.TrimSpace(text[len(opening):]), `"}`)
	return &ServerError{Message: shorten(cmp.Or(message, text), messageBytes)}
}

// eventError reads the payload of an event that is known to be an error.
func eventError(payload string) *ServerError {
	if object, valid := parseJSON(payload); valid && object.IsObject() {
		return cmp.Or(shapedError(object), errorFromFields(object))
	}
	return &ServerError{Message: cmp.Or(excerpt(payload), "an error event with no message")}
}

// unshapedError describes a failed request whose body has no known error shape.
func unshapedError(status int, text string) *ServerError {
	if object, valid := parseJSON(text); valid && object.IsObject() {
		return errorFromFields(object)
	}
	return &ServerError{Message: cmp.Or(excerpt(text), http.StatusText(status), "no message")}
}

var (
	titlePattern  = regexp.MustCompile(`(?is)<title[^>]*>(.*?)</title>`)
	markupPattern = regexp.MustCompile(`(?is)<script.*?(</script>|$)|<style.*?(</style>|$)|<[^>]*(>|$)`)
)

// pageExcerpt gives the gist of plain text or of a web page: its title if it has one.
func pageExcerpt(text string) string {
	if !strings.HasPrefix(text, "<") {
		return excerpt(text)
	}
	page := text[:min(len(text), pageBytes)]
	if title := titlePattern.FindStringSubmatch(page); title != nil && strings.TrimSpace(title[1]) != "" {
		page = title[1]
	}
	words := strings.Fields(html.UnescapeString(markupPattern.ReplaceAllString(page, " ")))
	return excerpt(cmp.Or(strings.Join(words, " "), text))
}

func excerpt(text string) string {
	return shorten(strings.TrimRight(text, " \t\r\n"), excerptBytes)
}

// shorten cuts between characters, and copies so as not to keep a large body alive.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return strings.Clone(text)
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}
