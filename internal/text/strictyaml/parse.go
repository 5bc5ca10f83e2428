package strictyaml

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on one file, far above real use.
const (
	MaxFileBytes     = 4 << 20
	MaxExpandedBytes = 16 << 20
	MaxDepth         = 100
	MaxValues        = 500_000
)

// Parse reads every document of a file that is not empty. The name is used in errors.
func Parse(name string, source io.Reader) ([]*Node, error) { return parse(name, source, false) }

// ParsePrivate is Parse for a file that may hold secrets. In a file with a mistake, nothing tells where they
// are, so its errors show a line only up to its first value, and no text that could be one.
func ParsePrivate(name string, source io.Reader) ([]*Node, error) { return parse(name, source, true) }

func parse(name string, source io.Reader, private bool) ([]*Node, error) {
	decoded := transform.NewReader(source, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(decoded, MaxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("%s: over the file size limit of %d MiB", name, MaxFileBytes>>20)
	}
	f := &file{name: name, private: private, text: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))}
	if err := f.checkEncoding(); err != nil {
		return nil, err
	}
	f.text = respellJSON(f.text)
	documents, err := decodeAll(f.text)
	if err != nil {
		return nil, f.syntaxError(err)
	}
	b := builder{file: f, built: map[*yaml.Node]*Node{}}
	var nodes []*Node
	for _, document := range documents {
		node, err := b.build(document.Content[0], 1)
		if err != nil {
			return nil, err
		}
		if node.Kind != Null {
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}

func (f *file) checkEncoding() error {
	for offset, r := range f.text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(f.text[offset:], string(utf8.RuneError)) {
			return f.errorAt(offset, "this is not UTF-8 text; save the file as UTF-8")
		}
	}
	return nil
}

var (
	jsonString  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	jsonSpecial = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.|[\x7f-\x9f\x{2028}\x{2029}\x{fffe}\x{ffff}]`)
)

// respellJSON rewrites what the library would refuse or misread in a JSON file's strings: the escape
// \/, surrogate pairs, and some raw characters. Spaces after a string keep the columns that follow.
func respellJSON(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return jsonString.ReplaceAllStringFunc(text, func(quoted string) string {
		respelled := jsonSpecial.ReplaceAllStringFunc(quoted, func(special string) string {
			if special == `\/` {
				return "/"
			}
			if special[0] == '\\' && len(special) == 2 {
				return special
			}
			_ = json.Unmarshal([]byte(`"`+special+`"`), &special) // The whole text is valid.
			return strings.Trim(strconv.QuoteToASCII(special), `"`)
		})
		return respelled + strings.Repeat(" ", max(0, utf8.RuneCountInString(quoted)-utf8.RuneCountInString(respelled)))
	})
}

func decodeAll(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}
