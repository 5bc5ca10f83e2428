package progress

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"

	"github.com/inferdiff/inferdiff/internal/text/printable"
)

// longestEstimate keeps a nearly stalled transfer from promising years.
const longestEstimate = 100 * time.Hour

// transfer is one task that is counted in bytes, unless it is unitless.
type transfer struct {
	task        string
	since       time.Time
	doneAtStart int64 // a resumed download starts above zero, which must not count as speed
	done, total int64
	logged      bool
	unitless    bool
}

func (t *transfer) finished() bool { return t.total > 0 && t.done >= t.total }

// describe returns a line such as "loading: 25% of 400 MB, 50 MB/s, 6s left".
func (t *transfer) describe(now time.Time) string {
	amount := size(t.done)
	if t.total > 0 {
		if amount = fmt.Sprintf("%.0f%%", math.Floor(100*float64(max(t.done, 0))/float64(t.total))); !t.unitless {
			amount += " of " + size(t.total)
		}
	}
	line := printable.Line(t.task) + ": " + amount
	rate := float64(t.done-t.doneAtStart) / now.Sub(t.since).Seconds()
	if rate <= 0 || rate < 1 && !t.unitless {
		return line
	}
	if !t.unitless {
		line += ", " + size(int64(rate)) + "/s"
	}
	if left := math.Ceil(float64(t.total-t.done) / rate); t.total > 0 && left < longestEstimate.Seconds() {
		line += fmt.Sprintf(", %s left", time.Duration(left)*time.Second)
	}
	return line
}

// bar draws the share that is done of a known total.
func (t *transfer) bar() string {
	const cells = 16
	full := int(cells * float64(min(max(t.done, 0), t.total)) / float64(t.total))
	return "[" + strings.Repeat("#", full) + strings.Repeat("-", cells-full) + "]"
}

// summary closes the account of a transfer in a log.
func (t *transfer) summary(now time.Time) string {
	amount := map[bool]string{false: size(t.total) + " "}[t.unitless]
	return fmt.Sprintf("%s: %sdone in %s", printable.Line(t.task), amount, now.Sub(t.since).Round(time.Second))
}

func size(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

// shorten fits line into width columns. It drops the middle, because the start names the work and
// the end holds the figures.
func shorten(line string, width int) string {
	const gap = "..."
	full := runewidth.StringWidth(line)
	if full <= width {
		return line
	}
	if width <= len(gap) {
		return gap[:max(width, 0)]
	}
	head := runewidth.Truncate(line, (width-len(gap))/3, "") + gap
	return head + runewidth.TruncateLeft(line, full-(width-runewidth.StringWidth(head)), "")
}
