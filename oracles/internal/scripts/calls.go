package scripts

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/jsontree"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

func (r Reader) callsFault(s *history.Sample, got []wire.ToolCall) string {
	switch want := len(s.Script.Turn.Calls); {
	case len(got) < want:
		return fmt.Sprintf("a call is not parsed: %d of %d came", len(got), want)
	case len(got) > want:
		return fmt.Sprintf("a call is made up: %d came for %d", len(got), want)
	}
	for i, call := range got {
		if fault := r.callFault(s, i, call); fault != "" {
			return fault
		}
	}
	return ""
}

func (r Reader) callFault(s *history.Sample, index int, got wire.ToolCall) string {
	want := s.Script.Turn.Calls[index]
	if got.Name != want.Name {
		return "a tool's name is changed: " + contrast(want.Name, got.Name)
	}
	if !replies.IsObject(got.Arguments) {
		return "the arguments are no JSON object: " + words.Quote(got.Arguments)
	}
	alike := r.Readings(s)
	allowed := func(path []string, value gjson.Result) bool {
		return slices.ContainsFunc(alike, func(other history.Reading) bool {
			return other.Call == index && slices.Equal(other.Path, path) && difference(nil, gjson.Parse(other.Value), value, nil) == ""
		})
	}
	return difference(nil, gjson.Parse(want.Arguments), gjson.Parse(cmp.Or(strings.TrimSpace(got.Arguments), "{}")), allowed)
}

// Readings returns the other values that are written as the turn's are, and that fit their tool's schema too.
func (r Reader) Readings(s *history.Sample) []history.Reading {
	return slices.DeleteFunc(slices.Clone(s.Script.Alike), func(other history.Reading) bool {
		call := s.Script.Turn.Calls[other.Call]
		call.Arguments = jsontree.With(call.Arguments, other.Path, other.Value)
		return r.schemas.Violation(s.Asked.Tools, call) != ""
	})
}

func kindOf(value gjson.Result) string {
	switch {
	case value.IsObject():
		return "an object"
	case value.IsArray():
		return "an array"
	}
	return map[gjson.Type]string{gjson.Null: "null", gjson.False: "a boolean", gjson.True: "a boolean", gjson.Number: "a number", gjson.String: "a string"}[value.Type]
}

// difference describes the first place at which two values differ, unless allowed takes the value there.
func difference(path []string, want, got gjson.Result, allowed func([]string, gjson.Result) bool) string {
	const longest = 60
	name, show := words.Quote(strings.Join(path, ".")), func(value gjson.Result) string { return printable.Shorten(value.Raw, longest) }
	switch {
	case allowed != nil && allowed(path, got), !want.Exists() && !got.Exists():
	case !got.Exists():
		return fmt.Sprintf("an argument is lost: %s, which was %s", name, show(want))
	case !want.Exists():
		return fmt.Sprintf("an argument is made up: %s, as %s", name, show(got))
	case kindOf(want) != kindOf(got):
		return fmt.Sprintf("%s becomes %s: %s comes back as %s", kindOf(want), kindOf(got), show(want), show(got))
	case want.Type == gjson.String && want.Str != got.Str:
		return "a string is changed: " + contrast(want.Str, got.Str)
	case want.Type != got.Type, want.Type == gjson.Number && !sameNumber(want, got):
		return fmt.Sprintf("%s is changed: %s comes back as %s", kindOf(want), show(want), show(got))
	default:
		wanted, came := maps.Collect(jsontree.Children(want)), maps.Collect(jsontree.Children(got))
		for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(wanted)), maps.Keys(came))))) {
			if fault := difference(append(slices.Clip(path), key), wanted[key], came[key], allowed); fault != "" {
				return fault
			}
		}
	}
	return ""
}

// sameNumber lets a fraction go through a float. An integer keeps every digit, since a long id that loses one is another id.
func sameNumber(want, got gjson.Result) bool {
	if strings.ContainsAny(want.Raw, ".eE") {
		return want.Num == got.Num
	}
	a, _ := new(big.Rat).SetString(want.Raw)
	b, valid := new(big.Rat).SetString(got.Raw)
	return valid && a.Cmp(b) == 0
}
