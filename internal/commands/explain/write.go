package explain

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/printable"
)

// Write prints each cause once, with the cases that it explains.
func Write(out io.Writer, causes []Cause) error {
	var text strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "  %-11s %s\n", label, printable.Line(fmt.Sprintf(format, args...)))
	}
	for i, c := range causes {
		alike := func(other Cause) bool {
			return other.Target == c.Target && other.Stage == c.Stage && other.Confirmed == c.Confirmed && other.Reason == c.Reason && slices.Equal(other.Candidates, c.Candidates)
		}
		if slices.ContainsFunc(causes[:i], alike) {
			continue
		}
		if i > 0 {
			text.WriteString("\n")
		}
		fmt.Fprintln(&text, printable.Line(fmt.Sprintf("%s on %s: %s", c.Case, c.Target, c.Failure)))
		switch {
		case c.Stage != Unknown:
			line("stage", "%s (%s)", c.Stage, map[bool]string{true: "confirmed", false: "likely"}[c.Confirmed])
		case c.Candidates != nil:
			line("stage", "%s (one of: %s)", c.Stage, strings.Join(c.Candidates, ", "))
		default:
			line("stage", "%s", c.Stage)
		}
		line("because", "%s", c.Reason)
		if c.Tried > 0 && c.Match == "" {
			line("hypotheses", "none of the %d that were tried brings the replies within noise", c.Tried)
		}
		var others []string
		for _, other := range causes[i+1:] {
			if alike(other) {
				others = append(others, other.Case)
			}
		}
		if others != nil {
			line("likewise", "%s", strings.Join(others, ", "))
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}
