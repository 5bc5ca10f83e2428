package strictyaml

import (
	"regexp"
	"strings"
)

const noBreakSpace = "\u00a0"

var inCurlyQuotes = regexp.MustCompile(`^(?:[“”„][^“”]*[“”]|[‘’].*’)$`)

// RefusePasted reports the first unquoted text in a node that a word processor or a web page seems to have changed.
func (n *Node) RefusePasted() error {
	switch {
	case n.Plain && inCurlyQuotes.MatchString(n.Value):
		return n.Errorf(`YAML takes curly quotes for part of the text; type straight ones (") in their place, or around them`)
	case n.Plain && strings.Trim(n.Value, noBreakSpace) != n.Value:
		return n.Errorf("YAML takes the no-break space at an end of this for part of the text; type a plain space, or quote the text")
	}
	var children []*Node
	for _, pair := range n.Pairs {
		children = append(children, pair.Key, pair.Value)
	}
	for _, child := range append(children, n.Items...) {
		if err := child.RefusePasted(); err != nil {
			return err
		}
	}
	return nil
}
