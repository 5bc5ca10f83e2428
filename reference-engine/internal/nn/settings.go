package nn

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// Required is the fallback that makes a missing setting an error.
const Required = 0

// maxSize bounds every size in a configuration. Beyond it, float32 could not tell positions apart.
const maxSize = 1 << 24

// Settings reads typed values from an object in config.json, or from the GGUF keys under a prefix. Each setting is asked
// for by both formats' names, of which one is empty if that format lacks it. Null counts as missing.
type Settings struct {
	*document
	prefix string
}

// document keeps the first error, so that a reader can list its settings and check once.
type document struct {
	gguf   bool
	values checkpoint.Metadata
	read   map[string]bool
	noted  checkpoint.Metadata // see InGGUF
	err    error
}

// ReadSettings returns a checkpoint's settings, and the name of its architecture.
func ReadSettings(source *checkpoint.Checkpoint) (s Settings, architecture string, err error) {
	s.document = &document{gguf: source.Format() == checkpoint.GGUF, values: checkpoint.Metadata{}, read: map[string]bool{}, noted: checkpoint.Metadata{}}
	if !s.gguf {
		text, err := source.ReadFile("config.json")
		if err == nil {
			err = checkpoint.ParseJSON(checkpoint.QuoteNonFinite(text), &s.values)
		}
		if err != nil {
			return s, "", err
		}
		return s, s.ModelType(), s.err
	}
	architecture, present := source.Metadata().String("general.architecture")
	if !present {
		return s, "", errors.New("general.architecture is missing")
	}
	s.prefix = architecture + "."
	for key, value := range source.Metadata() {
		if strings.HasPrefix(key, s.prefix) {
			s.values[key] = value
		}
	}
	return s, architecture, nil
}

// ModelType returns the name of the architecture in an object of config.json.
func (s Settings) ModelType() string {
	if !s.Has("model_type", "") {
		s.Failf("%smodel_type is missing", s.prefix)
	}
	return s.Text("model_type", "", "")
}

// IsGGUF tells the format.
func (s Settings) IsGGUF() bool { return s.gguf }

// Failf refuses the model, unless it has been already.
func (s Settings) Failf(format string, arguments ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, arguments...)
	}
}

// Err returns the first refusal.
func (s Settings) Err() error { return s.err }

// key returns a setting's full name, and marks it as read.
func (s Settings) key(hf, gguf string) string {
	if s.gguf {
		hf = gguf
	}
	s.read[s.prefix+hf] = true
	return s.prefix + hf
}

// Has reports whether a setting is present.
func (s Settings) Has(hf, gguf string) bool {
	key := s.key(hf, gguf)
	return key != s.prefix && s.values[key] != nil
}

// Default gives config.json the keys that it leaves out. One that it sets to null stays so.
func (s Settings) Default(defaults map[string]any) {
	for key, value := range defaults {
		if !s.gguf && !s.values.Has(s.prefix+key) {
			s.values[s.prefix+key] = value
		}
	}
}

// SetGGUF corrects or adds a setting of a GGUF file.
func (s Settings) SetGGUF(gguf string, value any) { s.values[s.prefix+gguf] = value }

// Object returns the settings in a nested object, or under a longer GGUF prefix.
func (s Settings) Object(hf, gguf string) Settings {
	inner := Settings{s.document, s.key(hf, gguf) + "."}
	for key, value := range s.object(hf) {
		s.values[inner.prefix+key] = value
	}
	return inner
}

func (s Settings) object(hf string) map[string]any {
	return typed[map[string]any](s, hf, "", nil, "an object")
}

func (s Settings) reject(hf, gguf, wanted string) {
	key := s.key(hf, gguf)
	s.Failf("%s is %.60q, but must be %s", key, fmt.Sprint(s.values[key]), wanted)
}

// Number returns any finite number.
func (s Settings) Number(hf, gguf string, fallback float64) float64 {
	s.note(hf, gguf, float32(fallback))
	if !s.Has(hf, gguf) {
		return fallback
	}
	value, ok := s.values.Float(s.key(hf, gguf))
	// GGUF may repeat a size for each layer.
	if each, _ := s.values.Ints(s.key(hf, gguf)); len(each) > 0 && slices.Min(each) == slices.Max(each) {
		value, ok = float64(each[0]), true
	}
	if !ok || math.IsNaN(value) || math.IsInf(value, 0) {
		s.reject(hf, gguf, "a number")
		return fallback
	}
	s.note(hf, gguf, float32(value))
	return value
}

// Positive returns a number above 0, even after an error, so that it is always safe to divide by.
func (s Settings) Positive(hf, gguf string, fallback float64) float64 {
	value := s.Number(hf, gguf, fallback)
	switch {
	case value > math.MaxFloat32:
		s.reject(hf, gguf, "within the range of float32")
	case value > 0:
		return value
	case s.Has(hf, gguf):
		s.reject(hf, gguf, "above 0")
	default:
		s.Failf("%s is missing", s.key(hf, gguf))
	}
	return 1
}

// Size returns a whole number above 0.
func (s Settings) Size(hf, gguf string, fallback int) int {
	value := s.Positive(hf, gguf, float64(fallback))
	if value != math.Trunc(value) || value > maxSize {
		s.reject(hf, gguf, fmt.Sprintf("a whole number up to %d", maxSize))
		return 1
	}
	s.note(hf, gguf, uint32(value))
	return int(value)
}

// Count returns a whole number that may be 0.
func (s Settings) Count(hf, gguf string, fallback int) int {
	if s.Number(hf, gguf, float64(fallback)) == 0 {
		s.note(hf, gguf, uint32(0))
		return 0
	}
	return s.Size(hf, gguf, fallback)
}

// Numbers returns a list of numbers, or of flags as 0 and 1, or nil if it is missing.
func (s Settings) Numbers(hf, gguf string) []float64 {
	if !s.Has(hf, gguf) {
		return nil
	}
	list := reflect.ValueOf(s.values[s.key(hf, gguf)])
	if list.Kind() != reflect.Slice {
		s.reject(hf, gguf, "a list")
		return nil
	}
	numbers := make([]float64, list.Len())
	for index := range numbers {
		element := checkpoint.Metadata{"": list.Index(index).Interface()}
		if flag, isFlag := element.Bool(""); flag {
			numbers[index] = 1
		} else if number, isNumber := element.Float(""); isNumber || isFlag {
			numbers[index] = number
		} else {
			s.reject(hf, gguf, "a list of numbers")
			return nil
		}
	}
	return numbers
}

// Flag returns true or false.
func (s Settings) Flag(hf, gguf string, fallback bool) bool {
	value := typed(s, hf, gguf, fallback, "true or false")
	s.note(hf, gguf, value)
	return value
}

// Text returns a string.
func (s Settings) Text(hf, gguf, fallback string) string {
	return typed(s, hf, gguf, fallback, "a string")
}

// List returns a list in config.json, or nil.
func (s Settings) List(hf string) []any { return typed[[]any](s, hf, "", nil, "a list") }

func typed[T any](s Settings, hf, gguf string, fallback T, wanted string) T {
	if !s.Has(hf, gguf) {
		return fallback
	}
	value, ok := s.values[s.key(hf, gguf)].(T)
	if !ok {
		s.reject(hf, gguf, wanted)
		return fallback
	}
	return value
}

// Refuse fails unless a setting is missing, or has the value that turns its feature off.
func (s Settings) Refuse(hf, gguf string, off any, feature string) {
	if !s.Has(hf, gguf) {
		return
	}
	// As JSON, a number is the same in every type that may hold it. NaN, which has no JSON, equals nothing.
	key := s.key(hf, gguf)
	got, _ := json.Marshal(s.values[key])
	if want, _ := json.Marshal(off); !bytes.Equal(got, want) {
		s.Failf("%s is %.60s, but %s is not supported", key, got, feature)
	}
}

// Ignore declares that the settings which match a pattern, as in path.Match, cannot change the logits.
func (s Settings) Ignore(patterns ...string) {
	for key := range s.values {
		if name, within := strings.CutPrefix(key, s.prefix); within && matchesAny(patterns, name) {
			s.read[key] = true
		}
	}
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // The patterns are constants.
		return matches
	})
}

// Unread reports whether nothing has asked for a setting so far.
func (s Settings) Unread(hf, gguf string) bool {
	if s.gguf {
		hf = gguf
	}
	return !s.read[s.prefix+hf]
}

// RefuseUnread fails if any setting of the checkpoint has been neither asked for nor ignored.
func (s Settings) RefuseUnread() {
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		if !s.read[key] && s.values[key] != nil {
			s.Failf("setting %.200q is not supported: the engine cannot tell whether it changes the logits", key)
		}
	}
}
