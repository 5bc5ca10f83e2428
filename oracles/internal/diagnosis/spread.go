package diagnosis

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
)

// Spread reads the sentinels from the first damaged reply on, to say how the damage runs. It returns "" if they do not tell.
func Spread(all, damaged []*history.Sample) string {
	first := slices.Index(all, damaged[0])
	sentinels, bad := 0, 0
	for _, s := range all[first:] {
		if s.Sentinel {
			sentinels++
			if slices.Contains(damaged, s) {
				bad++
			}
		}
	}
	switch {
	case sentinels == 0:
		return ""
	case bad == 0:
		return "; the damage is per request, as easy requests stay sound"
	// A grammar can keep one sentinel sound on a server that is ruined.
	case 4*bad < 3*sentinels:
		return fmt.Sprintf("; the damage strikes only some requests, %d of %d easy ones among them", bad, sentinels)
	case first == 0:
		return "; the damage was there from the start of the case"
	}
	return "; the damage lasts, as easy requests that were sound before now fail too"
}
