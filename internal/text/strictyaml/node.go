// Package strictyaml reads YAML into a tree that remembers where everything stands,
// so that every mistake is reported with its file, line and column.
package strictyaml

import (
	"fmt"
	"slices"
	"strconv"
)

// Kind is the type of a node's value.
type Kind string

// The kinds of node, spelled as error messages name them.
const (
	Null    Kind = "nothing"
	Bool    Kind = "true or false"
	Number  Kind = "a number"
	Text    Kind = "text"
	List    Kind = "a list"
	Mapping Kind = "a mapping"
)

// Node is a value with aliases and merge keys resolved. Nodes are shared, so they never change.
type Node struct {
	Kind Kind
	// Value is the text itself, or the JSON spelling of any other scalar.
	Value string
	// Plain is set for a scalar written without quotes or a block marker.
	Plain bool
	Items []*Node
	Pairs []Pair

	file         *file
	line, column int
	size, depth  int
	written      string // A scalar as the file spells it.
}

// Pair is one entry of a mapping.
type Pair struct{ Key, Value *Node }

// Size is about the number of bytes that the node takes once written out in full.
func (n *Node) Size() int { return n.size }

// Omitted reports whether nothing at all was written for the value, not even null.
func (n *Node) Omitted() bool { return n.Kind == Null && n.written == "" }

// Errorf returns an error that points at the node.
func (n *Node) Errorf(format string, args ...any) error {
	return n.file.errorAt(n.file.offsetOf(n.line, n.column), fmt.Sprintf(format, args...))
}

// Expect returns an error unless the node is of the given kind.
func (n *Node) Expect(kind Kind, what string) error {
	if n.Kind == kind {
		return nil
	}
	found := string(n.Kind)
	switch {
	case n.file.private:
	case n.Kind == Text:
		found = fmt.Sprintf("the text %.40q", n.Value)
	case n.Kind == Number, n.Kind == Bool:
		found = n.Value
	}
	return n.Errorf("%s must be %s, not %s", what, kind, found)
}

// Int returns a whole number between low and high.
func (n *Node) Int(what string, low, high int) (int, error) {
	if err := n.Expect(Number, what); err != nil {
		return 0, err
	}
	value, err := strconv.Atoi(n.Value)
	if err != nil || value < low || value > high {
		return 0, n.Errorf("%s must be a whole number from %d to %d, not %s", what, low, high, n.Value)
	}
	return value, nil
}

// Word returns text, or a number or a truth value as the file spells it: "0x10" means that text, not 16.
func (n *Node) Word(what string) (string, error) {
	if n.Kind == Number || n.Kind == Bool {
		return n.written, nil
	}
	return n.Value, n.Expect(Text, what)
}

// Get returns a mapping's value for key, or nil.
func (n *Node) Get(key string) *Node {
	for _, pair := range n.Pairs {
		if pair.Key.Value == key {
			return pair.Value
		}
	}
	return nil
}

// OnlyKeys returns an error unless the node is a mapping with no keys but the given ones.
func (n *Node) OnlyKeys(what string, keys ...string) error {
	if err := n.Expect(Mapping, what); err != nil {
		return err
	}
	for _, pair := range n.Pairs {
		if !slices.Contains(keys, pair.Key.Value) {
			return pair.Key.Errorf("unknown key%s in %s%s", n.file.citeKey(pair.Key.Value), what, Suggest(pair.Key.Value, keys))
		}
	}
	return nil
}

// Scalar returns a new scalar that stands where n stands.
func (n *Node) Scalar(kind Kind, value string) *Node {
	return (&Node{Kind: kind, Value: value, written: value, file: n.file, line: n.line, column: n.column}).measured()
}

// Without returns a mapping less one of its keys.
func (n *Node) Without(key string) *Node {
	clone := *n
	clone.Pairs = slices.DeleteFunc(slices.Clone(n.Pairs), func(pair Pair) bool { return pair.Key.Value == key })
	return clone.measured()
}

// Replace returns a copy in which each scalar, key or value, is what replace returns for it.
func (n *Node) Replace(replace func(scalar *Node, isKey bool) (*Node, error)) (*Node, error) {
	if n.isScalar() {
		return replace(n, false)
	}
	clone := *n
	clone.Items, clone.Pairs = slices.Clone(n.Items), slices.Clone(n.Pairs)
	var err error
	for i, item := range n.Items {
		if clone.Items[i], err = item.Replace(replace); err != nil {
			return nil, err
		}
	}
	for i, pair := range n.Pairs {
		key, err := replace(pair.Key, true)
		if err != nil {
			return nil, err
		}
		if !key.isScalar() {
			return nil, pair.Key.Errorf("a key must be text, not %s", key.Kind)
		}
		if key.Value != pair.Key.Value && clone.Get(key.Value) != nil {
			return nil, pair.Key.Errorf("duplicate key %.40q", key.Value)
		}
		clone.Pairs[i].Key = key
		if clone.Pairs[i].Value, err = pair.Value.Replace(replace); err != nil {
			return nil, err
		}
	}
	return clone.measured(), nil
}

func (n *Node) isScalar() bool { return n.Kind != List && n.Kind != Mapping }

func (n *Node) measured() *Node {
	const punctuation = 4
	n.size, n.depth = len(n.Value)+punctuation, 1
	add := func(child *Node) {
		n.size += child.size
		n.depth = max(n.depth, child.depth+1)
	}
	for _, item := range n.Items {
		add(item)
	}
	for _, pair := range n.Pairs {
		add(pair.Key)
		add(pair.Value)
	}
	return n
}
