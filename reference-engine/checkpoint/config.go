package checkpoint

import "regexp"

// Strings are matched so that the words inside them are not.
var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

// QuoteNonFinite makes JSON of a config.json in which Python has written Infinity or NaN, as for Mamba's time steps.
func QuoteNonFinite(config []byte) []byte {
	return stringOrNonFinite.ReplaceAllFunc(config, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte(`"` + string(match) + `"`)
	})
}
