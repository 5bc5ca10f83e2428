package strictyaml

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest ends a message about an unknown name with the nearest valid one, or else a list of them.
func Suggest(name string, valid []string) string {
	const mostListed = 30
	switch nearest := Nearest(name, valid); {
	case nearest != "":
		return fmt.Sprintf("; did you mean %q?", nearest)
	case len(valid) == 0:
		return "; there are none"
	case len(valid) > mostListed:
		return fmt.Sprintf("; expected one of %s and %d more", strings.Join(valid[:mostListed], ", "), len(valid)-mostListed)
	}
	return "; expected one of " + strings.Join(valid, ", ")
}

// Nearest returns the valid name that name is most likely a slip for, or "".
func Nearest(name string, valid []string) string {
	const longestSlip = 200
	if len(name) > longestSlip {
		return ""
	}
	// Something of the name must be left, or every short name would be near every other.
	nearest, least := "", min(max(2, len(name)/4)+1, len(name))
	for _, candidate := range valid {
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}
