package traffic

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// MaxRequestBytes is the limit on one request.
const MaxRequestBytes = 32 << 20

// ErrScenario says that the file holds a scenario in JSON syntax.
var ErrScenario = errors.New("this is a scenario, not a request")

// meter counts the lines that are read, and bounds the bytes of each value.
type meter struct {
	io.Reader
	lines, left int
}

func (m *meter) Read(buffer []byte) (int, error) {
	if m.left <= 0 {
		return 0, fmt.Errorf("over the limit of %d MiB a request", MaxRequestBytes>>20)
	}
	n, err := m.Reader.Read(buffer[:min(len(buffer), 4096)])
	m.lines, m.left = m.lines+bytes.Count(buffer[:n], []byte("\n")), m.left-n
	return n, err
}

// scan visits each request of a file that is a list of them, or has one after another.
func scan(name string, source io.Reader, visit func(Request) error) error {
	text := bufio.NewReaderSize(&uncommented{Reader: transform.NewReader(source, unicode.BOMOverride(transform.Nop))}, 64<<10)
	start, _ := text.Peek(text.Size()) // An error shows again below.
	m := &meter{Reader: text, left: MaxRequestBytes}
	decoder := json.NewDecoder(m)
	// The decoder reads ahead, so lines are counted back from what it has not used.
	line := func(used []byte) int {
		rest, _ := io.ReadAll(decoder.Buffered())
		if used == nil {
			rest = bytes.TrimLeft(rest, ", \t\r\n")
		}
		return 1 + m.lines - bytes.Count(rest, []byte("\n")) - bytes.Count(used, []byte("\n"))
	}
	listed := bytes.HasPrefix(bytes.TrimSpace(start), []byte("["))
	if listed {
		_, _ = decoder.Token() // It is the bracket.
	}
	for ; decoder.More(); m.left = MaxRequestBytes {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			rest, _ := io.ReadAll(decoder.Buffered())
			rest = bytes.TrimLeft(rest, ", \t\r\n")
			// The decoder's offset is not counted from the value's start.
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(rest, &raw)); ok && syntax.Error() == err.Error() {
				return strictyaml.ErrorIn(name, line(nil), string(rest), int(syntax.Offset)-1, syntax.Error())
			}
			return fmt.Errorf("%s:%d: the request that starts here cannot be read: %w", name, line(nil), err)
		}
		number := line(raw)
		request, err := readRequest(raw, number)
		if err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
		if err := visit(request); err != nil {
			return err
		}
	}
	if listed {
		if closing, _ := decoder.Token(); closing != json.Delim(']') {
			return fmt.Errorf("%s:%d: the list is not closed", name, line(nil))
		}
	}
	switch _, err := decoder.Token(); {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil:
		return fmt.Errorf("%s:%d: nothing may follow the list", name, line(nil))
	default:
		return fmt.Errorf("%s:%d: %w", name, line(nil), err)
	}
}

// readRequest takes a bare body, an entry of an OpenAI batch, or a result of K2-Vendor-Verifier.
func readRequest(raw []byte, line int) (Request, error) {
	const longestID = 60
	entry := gjson.ParseBytes(raw)
	request, body := Request{Label: fmt.Sprintf("line %d", line)}, entry
	for _, key := range []string{"body", "request"} {
		if inner := entry.Get(key); inner.IsObject() && !entry.Get("messages").Exists() {
			body = inner
		}
	}
	if id := entry.Get("custom_id").String(); id != "" {
		request.Label += " (" + printable.Line(printable.Shorten(id, longestID)) + ")"
	}
	messages := body.Get("messages")
	switch url := entry.Get("url").Str; {
	case !utf8.Valid(raw):
		return request, errors.New("this is not UTF-8, nor UTF-16 with a byte order mark")
	case !entry.IsObject():
		return request, errors.New("a request must be a JSON object")
	case url != "" && !strings.HasSuffix(url, "/chat/completions"):
		return request, fmt.Errorf("only chat completions can be tested, and this is for %.60q", url)
	case !messages.Exists() && entry.Get("steps").Exists():
		return request, ErrScenario
	case !messages.IsArray() || len(messages.Array()) == 0:
		return request, errors.New(`a request needs "messages", a list that is not empty` + mistyped(body))
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(body.Raw)); err != nil {
		return request, err
	}
	// The file's model is that of whoever recorded it. The paths here are valid.
	request.Body = compact.Bytes()
	for key := range body.ForEach {
		if key.Str == "model" { // It may be there twice.
			request.Body, _ = sjson.DeleteBytes(request.Body, "model")
		}
	}
	for i, message := range messages.Array() {
		switch message.Get("role").Str {
		case "":
			return request, fmt.Errorf(`message %d needs "role"`, i+1)
		case "_input": // K2-Vendor-Verifier's word.
			request.Body, _ = sjson.SetBytes(request.Body, fmt.Sprintf("messages.%d.role", i), "system")
		}
	}
	return request, nil
}

func mistyped(body gjson.Result) (hint string) {
	body.ForEach(func(key, _ gjson.Result) bool {
		if key.Str != "messages" && len(key.Str) < 12 && levenshtein.ComputeDistance(strings.ToLower(key.Str), "messages") <= 2 {
			hint = fmt.Sprintf("; is %q meant for that?", key.Str)
		}
		return hint == ""
	})
	return hint
}
