package bisect

import (
	"fmt"
	"io"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/printable"
)

// Conclusion is the end of a search. Its JSON form is conclusion.json.
type Conclusion struct {
	Format int `json:"format"`
	// Followed is the failure that was searched for, as the bad end showed it. Others are new there too.
	Followed Finding   `json:"followed"`
	Others   []Finding `json:"others,omitempty"`
	SeeksFix bool      `json:"seeks_fix"`
	// Suspects has the revision that made the change, or several if those between them cannot be tested.
	Suspects   []Revision `json:"suspects"`
	Confidence float64    `json:"confidence"`
	// Sure is set if the confidence is the one asked for.
	Sure bool `json:"sure"`
	// Rate is the share of a faulty revision's trials that fail.
	Rate    float64 `json:"rate"`
	Trials  int     `json:"trials"`
	Tested  int     `json:"tested"`
	Skipped int     `json:"skipped"`

	noun, dir string
}

func (s *search) conclude(others []Finding) (*Conclusion, error) {
	culprits, chance := s.belief.suspects()
	if culprits[0] == 0 {
		good, _ := s.ends()
		count := s.tallies[good]
		return nil, unsettledf("the good end, %s, seems to have the fault too: %s failed in %d of its %d trials", s.label(good), s.followed, count.failed, count.failed+count.passed)
	}
	c := &Conclusion{
		Format: format, Followed: s.followed, Others: others, SeeksFix: s.SeeksFix, Confidence: chance, Sure: chance >= s.Confidence,
		Trials: s.trials, Tested: len(s.tallies), Skipped: len(s.belief.untestable), noun: s.Noun(),
	}
	for _, culprit := range culprits {
		c.Suspects = append(c.Suspects, s.Revisions[culprit])
	}
	var faulty tally
	for revision, count := range s.tallies {
		if s.belief.faulty[revision].Bit(culprits[0]) == 1 {
			faulty.failed, faulty.passed = faulty.failed+count.failed, faulty.passed+count.passed
		}
	}
	c.Rate = float64(faulty.failed) / float64(max(faulty.failed+faulty.passed, 1))
	return c, nil
}

// Found reports whether the search names one revision, with the confidence asked for.
func (c *Conclusion) Found() bool { return c.Sure && len(c.Suspects) == 1 }

// Write prints the conclusion. Its last line ends with the suspects' full names, for scripts.
func (c *Conclusion) Write(out io.Writer) error {
	var text strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "%-11s %s\n", label, printable.Line(fmt.Sprintf(format, args...)))
	}
	line("followed", "%s: %s", c.Followed, c.Followed.Summary)
	if len(c.Others) > 0 {
		line("left alone", "%d more at the bad end, such as %s; --filter chooses another", len(c.Others), c.Others[0])
	}
	line("trials", "%d on %d %ss, of which %d could not be tested; the fault showed in %.0f%% of the faulty ones' trials", c.Trials, c.Tested, c.noun, c.Skipped, 100*c.Rate)
	line("confidence", "%.1f%%", min(100*c.Confidence, 99.9))
	line("logs", "%s", c.dir)
	var names []string
	for _, suspect := range c.Suspects {
		if names = append(names, suspect.Name); suspect.Subject != "" {
			line(c.noun, "%.12s %s", suspect.Name, suspect.Subject)
		}
	}
	title := "first bad " + c.noun
	if c.SeeksFix {
		title = "first fixed " + c.noun
	}
	if !c.Sure {
		title = "not settled; raise --max-trials. The likeliest " + title
	}
	if len(names) > 1 {
		title += ", among some that cannot be tested, is one of"
	}
	_, err := fmt.Fprintf(out, "%s\n%s: %s\n", text.String(), title, strings.Join(names, " "))
	return err
}
