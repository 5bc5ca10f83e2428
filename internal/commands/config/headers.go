package config

import (
	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

func decodeHeaders(node *strictyaml.Node) (lines []string, _ error) {
	pairs, err := pairsOf(node, "headers")
	if err != nil {
		return nil, err
	}
	for _, pair := range pairs {
		value, err := pair.Value.Word("a header's value")
		if err != nil {
			return nil, err
		}
		header, err := secret.NewHeader(pair.Key.Value, value)
		if err != nil {
			return nil, pair.Key.Errorf("%v", err)
		}
		lines = append(lines, string(header))
	}
	return lines, nil
}
