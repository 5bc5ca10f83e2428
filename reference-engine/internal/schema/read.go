package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
)

// annotations say nothing about which values are valid.
var annotations = strings.Fields("$schema $comment title description default examples example deprecated readOnly writeOnly")

// reader turns JSON into nodes, and keeps the first problem in err.
type reader struct {
	lenient bool
	nodes   int
	refs    []reference
	faults  int
	err     error
}

func (r *reader) readRoot(text gjson.Result) (*node, error) {
	root := r.read(text, nil, "", 0)
	if r.err == nil {
		r.resolve(root)
	}
	return root, r.err
}

func (r *reader) fail(n *node, format string, args ...any) {
	if r.faults++; r.err == nil {
		r.err = fmt.Errorf("at %.200q, %w", n.pointer(), fmt.Errorf(format, args...))
	}
}

func (r *reader) expect(ok bool, n *node, keyword, expected string) bool {
	if !ok {
		r.fail(n, "%s must be %s", keyword, expected)
	}
	return ok
}

func (r *reader) read(text gjson.Result, parent *node, path string, depth int) *node {
	r.nodes++
	n := &node{limits: only(anyType), id: r.nodes, parent: parent, path: path, children: map[string]*node{}}
	if parent != nil {
		parent.children[path] = n
	}
	switch {
	case depth > maxDepth:
		r.fail(n, "schemas are nested more than %d deep", maxDepth)
	case text.Type == gjson.False:
		n.types = 0
	case text.Type == gjson.True:
	case r.expect(text.IsObject(), n, "a schema", "an object or a boolean"):
		for key, value := range text.ForEach {
			if !r.readSchemas(n, key.Str, value, depth+1) && !r.readLimit(n, key.Str, value) && !r.ignores(n, key.Str, value) {
				r.fail(n, "%w the keyword %.60q", ErrUnsupported, key.Str)
			}
		}
	}
	return n
}

func (r *reader) ignores(n *node, keyword string, value gjson.Result) bool {
	return r.lenient || slices.Contains(annotations, keyword) || strings.HasPrefix(keyword, "x-") ||
		keyword == "$id" && n.parent == nil || // Any other would change what references mean.
		keyword == "uniqueItems" && value.Type == gjson.False
}

// readSchemas reads a keyword that holds or names schemas, and reports whether it is one.
func (r *reader) readSchemas(n *node, keyword string, value gjson.Result, depth int) bool {
	list := func() (nodes []*node) {
		if r.expect(value.IsArray() && value.Get("0").Exists(), n, keyword, "a list of schemas that is not empty") {
			for i, item := range value.Array() {
				nodes = append(nodes, r.read(item, n, keyword+"/"+strconv.Itoa(i), depth))
			}
		}
		return nodes
	}
	named := func() map[string]*node {
		nodes := map[string]*node{}
		if r.expect(value.IsObject(), n, keyword, "an object of schemas") {
			for name, item := range value.ForEach {
				nodes[name.Str] = r.read(item, n, keyword+"/"+escapeSegment(name.Str), depth)
			}
		}
		return nodes
	}
	switch {
	case keyword == "$defs", keyword == "definitions":
		named()
	case keyword == "$ref":
		r.refs = append(r.refs, reference{n, value.String()})
	case keyword == "allOf":
		n.allOf = append(n.allOf, list()...)
	case keyword == "anyOf", keyword == "oneOf" && r.lenient:
		n.anyOf = append(n.anyOf, list())
	case keyword == "properties":
		n.properties, n.hinted = named(), n.hinted|objectType
	case keyword == "additionalProperties":
		n.additional, n.hinted = r.read(value, n, keyword, depth), n.hinted|objectType
	case keyword == "prefixItems", keyword == "items" && value.IsArray(): // as drafts before 2020 have it
		n.prefixItems, n.hinted = list(), n.hinted|arrayType
	case keyword == "items":
		n.items, n.hinted = r.read(value, n, keyword, depth), n.hinted|arrayType
	default:
		return false
	}
	return true
}

// readLimit reads any other keyword that is enforced, and reports whether it is one. A faulty one limits nothing.
func (r *reader) readLimit(n *node, keyword string, value gjson.Result) bool {
	before, faults := n.limits, r.faults
	count := func(about types) int {
		n.hinted |= about
		whole := value.Type == gjson.Number && value.Num >= 0 && value.Num == float64(value.Uint())
		r.expect(whole, n, keyword, "an integer of at least 0")
		return int(min(value.Uint(), grammar.Unlimited))
	}
	bound := func() grammar.Bound {
		n.hinted |= numberType
		exact := rational(value.Raw)
		r.expect(value.Type == gjson.Number && exact != nil, n, keyword, "a number of at most 100 characters, with an exponent under 1000")
		return grammar.Bound{Value: exact, Exclusive: strings.HasPrefix(keyword, "exclusive")}
	}
	switch keyword {
	case "type":
		n.types = 0
		for _, name := range value.Array() {
			n.types |= typeNames[name.Str]
			r.expect(typeNames[name.Str] != 0, n, keyword, "null, boolean, integer, number, string, array or object, or a list of those")
		}
		r.expect(n.types != 0, n, keyword, "a type's name, or a list of some")
	case "const":
		n.enums = append(n.enums, bySpelling(value))
	case "enum":
		r.expect(value.IsArray(), n, keyword, "a list")
		n.enums = append(n.enums, bySpelling(value.Array()...))
	case "required":
		n.hinted |= objectType
		for _, name := range value.Array() {
			r.expect(value.IsArray() && name.Type == gjson.String, n, keyword, "a list of names")
			n.required = append(n.required, name.Str)
		}
	case "minLength":
		n.minLength = count(stringType)
	case "maxLength":
		n.maxLength = count(stringType)
	case "minItems":
		n.minItems = count(arrayType)
	case "maxItems":
		n.maxItems = count(arrayType)
	case "minimum", "exclusiveMinimum":
		n.lower = append(n.lower, bound())
	case "maximum", "exclusiveMaximum":
		n.upper = append(n.upper, bound())
	default:
		return false
	}
	if r.faults > faults {
		n.limits = before
	}
	return true
}
