// Package progress tells the user how long work is going: one redrawn line on a terminal, and an
// occasional plain line in a log. Work that ends within a second prints nothing.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/inferdiff/inferdiff/internal/text/printable"
)

const (
	quietPeriod    = time.Second
	redrawInterval = 100 * time.Millisecond
	logInterval    = 10 * time.Second
	fallbackWidth  = 80

	eraseLine = "\r\x1b[K"
)

// Reporter shows the progress of long work. Its methods may be called from several goroutines.
// Write errors are dropped, since losing progress is no reason to stop the work.
type Reporter struct {
	out   io.Writer
	width func() int // nil unless out is a terminal
	now   func() time.Time
	done  chan struct{}

	mutex       sync.Mutex
	status      string
	statusSince time.Time
	transfers   []*transfer // unfinished, the most recently updated last
	shown       string      // the line on the terminal, or the last one logged
	loggedAt    time.Time
	closed      bool
}

// New returns a Reporter that writes to w, usually standard error. The caller must Close it.
func New(w io.Writer) *Reporter {
	r := newReporter(w, terminalWidth(w), time.Now)
	go r.refreshUntilClosed()
	return r
}

func newReporter(w io.Writer, width func() int, now func() time.Time) *Reporter {
	return &Reporter{out: w, width: width, now: now, done: make(chan struct{})}
}

// terminalWidth returns a function that measures w, or nil if a line on w cannot be redrawn.
func terminalWidth(w io.Writer) func() int {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return func() int {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
		return fallbackWidth
	}
}

// Bytes reports that task has handled done of total bytes; a total of zero or less is unknown.
// The task takes the place of the status until done reaches total or the status is set again.
func (r *Reporter) Bytes(task string, done, total int64) { r.count(task, done, total, false) }

// Work is Bytes for a task whose unit means nothing to the user. Its total is known.
func (r *Reporter) Work(task string, done, total int64) { r.count(task, done, total, true) }

func (r *Reporter) count(task string, done, total int64, unitless bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.closed {
		return
	}
	current := r.takeTransfer(task)
	// A count that goes backwards is a new attempt, whose rate owes nothing to the old one.
	if current == nil || done < current.done {
		current = &transfer{task: task, since: r.now(), doneAtStart: done, unitless: unitless}
	}
	current.done, current.total = done, total
	switch {
	case !current.finished():
		r.transfers = append(r.transfers, current)
	case r.width != nil:
		r.redraw()
	case current.logged:
		fmt.Fprintln(r.out, current.summary(r.now()))
	}
}

// takeTransfer removes task from the unfinished transfers and returns it, or nil.
func (r *Reporter) takeTransfer(task string) *transfer {
	for i, candidate := range r.transfers {
		if candidate.task == task {
			r.transfers = append(r.transfers[:i], r.transfers[i+1:]...)
			return candidate
		}
	}
	return nil
}

// Status says what is happening now, in place of any earlier report. Empty text clears the line
// at once, so that other output can follow.
func (r *Reporter) Status(text string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.status == "" {
		r.statusSince = r.now()
	}
	r.status, r.transfers = text, nil
	if text == "" {
		r.erase()
	}
}

// Println prints one lasting line, whole and at once, above the progress line.
func (r *Reporter) Println(text string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.erase()
	fmt.Fprintln(r.out, printable.Line(text))
}

// Close clears the progress line. After it only Println writes, and closing again does nothing.
func (r *Reporter) Close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.closed {
		return
	}
	r.closed = true
	close(r.done)
	r.erase()
}

// refreshUntilClosed draws on a timer, so that reports cost little and stalled work still shows.
func (r *Reporter) refreshUntilClosed() {
	ticker := time.NewTicker(redrawInterval)
	defer ticker.Stop()
	for {
		select {
		case <-r.done:
			return
		case <-ticker.C:
			r.refresh()
		}
	}
}

func (r *Reporter) refresh() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch {
	case r.closed:
	case r.width != nil:
		r.redraw()
	default:
		r.log()
	}
}

// line returns what to show now, if anything, and the transfer that it describes, if any.
func (r *Reporter) line() (string, *transfer) {
	now := r.now()
	for i := len(r.transfers) - 1; i >= 0; i-- {
		if current := r.transfers[i]; now.Sub(current.since) >= quietPeriod {
			return current.describe(now), current
		}
	}
	if now.Sub(r.statusSince) >= quietPeriod {
		return printable.Line(r.status), nil
	}
	return "", nil
}

func (r *Reporter) redraw() {
	line, current := r.line()
	if current != nil && current.total > 0 && r.width() >= fallbackWidth {
		line = current.bar() + " " + line
	}
	// Some terminals wrap once the last column is filled, and a wrapped line cannot be erased.
	line = shorten(line, r.width()-1)
	if line != r.shown {
		fmt.Fprint(r.out, eraseLine+line)
		r.shown = line
	}
}

func (r *Reporter) log() {
	line, current := r.line()
	if line == "" || line == r.shown || r.now().Sub(r.loggedAt) < logInterval {
		return
	}
	fmt.Fprintln(r.out, line)
	r.shown, r.loggedAt = line, r.now()
	if current != nil {
		current.logged = true
	}
}

func (r *Reporter) erase() {
	if r.width != nil && r.shown != "" {
		fmt.Fprint(r.out, eraseLine)
		r.shown = ""
	}
}
