package reduce

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/internal/text/jsontree"
)

// This file shrinks what a puppet says. Each trial scripts it anew.

// shrinkSay shrinks the turn of a request and of those that say the same, and then the schemas of their tools.
func (s *shrinker) shrinkSay(index int) {
	accept := func(say string) bool {
		candidate := slices.Clone(s.best)
		for i := range candidate {
			if candidate[i].say == s.best[index].say {
				candidate[i].say = say
			}
		}
		speaks := slices.ContainsFunc(gjson.Get(say, "[reasoning,content,raw,calls.0.name]").Array(), func(text gjson.Result) bool { return text.Str != "" })
		return speaks && !gjson.Get(say, "calls.@reverse.0.after").Exists() && s.accept(candidate, false)
	}
	dropPlaces(s.best[index].say, accept, func(path []string) bool {
		return len(path) == 3 && path[2] != "after" // a call's name and its arguments
	})
	for _, place := range jsontree.Places(s.best[index].say) {
		// A marker's name is of use only whole.
		isText := place.Value.Type == gjson.String && !strings.Contains(place.Value.Str, "{{")
		if isText && !slices.Contains([]string{"tokens", "then", "without", "up_to"}, place.Path[0]) && (len(place.Path) != 3 || place.Path[2] != "name") {
			thin([]rune(place.Value.Str), 1, 1, func(kept []rune) bool {
				return accept(jsontree.With(s.best[index].say, place.Path, jsontree.Quote(string(kept))))
			})
		}
	}
	for i := range listOf(s.best[index].Request, "tools") {
		s.shrinkSchema(index, fmt.Sprintf("tools.%d.function.parameters", i))
	}
}

// shrinkSchema drops keywords, but keeps a schema that means what it did for the call: one with its types, and whose references resolve.
func (s *shrinker) shrinkSchema(index int, path string) {
	dropPlaces(gjson.GetBytes(s.best[index].Request, path).Raw, func(schema string) bool {
		return resolves(schema) && s.acceptEdit(index, false, func(request []byte) []byte {
			changed, _ := sjson.SetRawBytes(bytes.Clone(request), path, []byte(schema)) // The path is valid.
			return changed
		})
	}, func(path []string) bool {
		key, parent := path[len(path)-1], strings.Join(path[max(0, len(path)-2):len(path)-1], "")
		typing := []string{"type", "$ref", "anyOf", "oneOf", "allOf", "enum", "items"}
		return slices.Contains(typing, parent) || parent != "properties" && slices.Contains(typing, key) || len(path) == 1 && key == "properties"
	})
}

// dropPlaces drops each value of a document that is not needed, if accept takes what is left.
func dropPlaces(document string, accept func(string) bool, needed func(path []string) bool) {
	for i, places := 0, jsontree.Places(document); i < len(places); {
		if smaller := jsontree.With(document, places[i].Path, ""); !needed(places[i].Path) && accept(smaller) {
			document, places = smaller, jsontree.Places(smaller)
		} else {
			i++
		}
	}
}

func resolves(schema string) bool {
	places := jsontree.Places(schema)
	return !slices.ContainsFunc(places, func(ref jsontree.Place) bool {
		target, local := strings.CutPrefix(ref.Value.Str, "#/")
		return ref.Path[len(ref.Path)-1] == "$ref" && local &&
			!slices.ContainsFunc(places, func(p jsontree.Place) bool { return strings.Join(p.Path, "/") == target })
	})
}
