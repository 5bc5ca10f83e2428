package traffic

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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
func scan(name string, source io.Reader, visit func(Request) error, leaveOut func(why error)) error {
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
		if _, sound := errors.AsType[unsayable](err); sound {
			leaveOut(fmt.Errorf("%s:%d: %w", name, number, err))
			continue
		}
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
