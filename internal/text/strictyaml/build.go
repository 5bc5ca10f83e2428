package strictyaml

import (
	"encoding/json"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// builder turns the library's nodes of one file into ours.
type builder struct {
	file *file
	// built makes an alias share its anchor's node. An anchor is added once it is complete.
	built  map[*yaml.Node]*Node
	values int
}

func (b *builder) count(node *Node, values int) error {
	if b.values += values; b.values > MaxValues {
		return node.Errorf("over the limit of %d values in a file", MaxValues)
	}
	return nil
}

func (b *builder) build(source *yaml.Node, level int) (*Node, error) {
	node := &Node{file: b.file, line: source.Line, column: source.Column}
	if err := b.count(node, 1); err != nil {
		return nil, err
	}
	if source.Kind == yaml.AliasNode {
		if b.built[source.Alias] == nil {
			return nil, node.Errorf("alias%s is inside its own anchor", b.file.cite("*%.40s", source.Value))
		}
		return b.built[source.Alias], nil
	}
	var err error
	switch {
	case level > MaxDepth:
		err = node.Errorf("%s", nestingMessage)
	case source.Kind == yaml.SequenceNode:
		err = b.fillList(node, source, level+1)
	case source.Kind == yaml.MappingNode:
		err = b.fillMapping(node, source, level+1)
	default:
		err = fillScalar(node, source)
	}
	switch node.measured(); {
	case err != nil:
		return nil, err
	case node.size > MaxExpandedBytes:
		return nil, node.Errorf("over the alias expansion limit of %d MiB", MaxExpandedBytes>>20)
	case node.depth > MaxDepth: // Aliases can nest deeper than the file does.
		return nil, node.Errorf("%s", nestingMessage)
	}
	if source.Anchor != "" {
		b.built[source] = node
	}
	return node, nil
}

func (b *builder) fillList(node *Node, source *yaml.Node, level int) error {
	node.Kind = List
	for _, child := range source.Content {
		item, err := b.build(child, level)
		if err != nil {
			return err
		}
		node.Items = append(node.Items, item)
	}
	return nil
}

func (b *builder) fillMapping(node *Node, source *yaml.Node, level int) error {
	node.Kind = Mapping
	keys := map[string]*Node{}
	var written []Pair
	for i := 0; i < len(source.Content); i += 2 {
		key, err := b.build(source.Content[i], level)
		if err != nil {
			return err
		}
		value, err := b.build(source.Content[i+1], level)
		switch first := keys[key.Value]; {
		case err != nil:
			return err
		case !key.isScalar():
			return key.Errorf("a key must be text, not %s%s", key.Kind, map[Kind]string{Mapping: "; quote text that starts with {{"}[key.Kind])
		case i > 0 && isFraction(written[len(written)-1].Value, Pair{key, value}):
			return written[len(written)-1].Value.Errorf("write a number with a decimal point and no comma")
		case first != nil && !isMerge(key):
			return key.Errorf("duplicate key%s, first given on line %d", b.file.citeKey(key.Value), first.line)
		}
		keys[key.Value], written = key, append(written, Pair{key, value})
	}
	for _, pair := range written {
		if !isMerge(pair.Key) {
			node.Pairs = append(node.Pairs, pair)
		} else if err := b.merge(node, pair.Value, keys); err != nil {
			return err
		}
	}
	return nil
}

func isMerge(key *Node) bool { return key.Plain && key.Value == "<<" }

var (
	digits      = regexp.MustCompile(`^\d+$`)
	jsonNumber  = regexp.MustCompile(`^-?\d\S*$`) // if it is JSON at all
	leadingZero = regexp.MustCompile(`^[-+]?0[\d_]+$`)
)

// isFraction spots {top_p: 0,5}, which YAML reads as the value 0 and then a key 5 with no value.
func isFraction(before *Node, pair Pair) bool {
	return before.Kind == Number && pair.Value.Omitted() && digits.MatchString(pair.Key.written)
}

// merge adds to node the entries of a mapping, or of a list of them, whose keys it does not have.
func (b *builder) merge(node, value *Node, keys map[string]*Node) error {
	others := []*Node{value}
	if value.Kind == List {
		others = value.Items
	}
	for _, other := range others {
		if err := other.Expect(Mapping, "the value of <<"); err != nil {
			return err
		}
		if err := b.count(node, 1+len(other.Pairs)); err != nil {
			return err
		}
		for _, pair := range other.Pairs {
			if keys[pair.Key.Value] == nil {
				keys[pair.Key.Value] = pair.Key
				node.Pairs = append(node.Pairs, pair)
			}
		}
	}
	return nil
}

func fillScalar(node *Node, source *yaml.Node) error {
	node.Value, node.written, node.Plain = source.Value, source.Value, source.Style == 0
	switch tag := source.ShortTag(); tag {
	case "!!str", "!!timestamp", "!!merge":
		node.Kind = Text
		return nil
	case "!!null":
		node.Kind = Null
	case "!!bool":
		node.Kind = Bool
	case "!!int", "!!float":
		if leadingZero.MatchString(source.Value) { // Nobody who writes 010 means eight.
			node.Kind = Text
			return nil
		}
		node.Kind = Number
		// Keep the user's spelling where JSON allows it: servers tell 0 from 0.0.
		if jsonNumber.MatchString(source.Value) && json.Unmarshal([]byte(source.Value), new(float64)) == nil {
			return nil
		}
	default:
		return node.Errorf("the tag%s is not supported", node.file.cite("%.40s", tag))
	}
	var value any
	if err := source.Decode(&value); err != nil {
		return node.Errorf("the value%s is not %s", node.file.cite("%.40q", source.Value), node.Kind)
	}
	spelled, err := json.Marshal(value)
	if err != nil {
		return node.Errorf("%.40s has no JSON form", source.Value)
	}
	node.Value = string(spelled)
	return nil
}
