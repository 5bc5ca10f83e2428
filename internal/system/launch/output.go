package launch

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/internal/text/secret"
)

// output copies what a server prints into its log.
type output struct {
	pipe  *os.File
	ended chan struct{} // closed when every process has let go of the pipe
	err   error
}

// copyOutput goes by whole lines, so that a secret is not cut in two.
func copyOutput(pipe *os.File, log io.Writer, hider secret.Hider) *output {
	const longestLine = 1 << 20
	o := &output{pipe: pipe, ended: make(chan struct{})}
	go func() {
		defer close(o.ended)
		var hidden, rest string
		for lines := bufio.NewReaderSize(pipe, longestLine); ; {
			line, err := lines.ReadSlice('\n')
			goesOn := errors.Is(err, bufio.ErrBufferFull)
			if text := rest + string(line); goesOn {
				hidden, rest = hider.HideStart(text)
			} else {
				hidden, rest = hider.Hide(text), ""
			}
			// Reading goes on when the disk is full, or the server would block.
			if o.err == nil {
				_, o.err = io.WriteString(log, hidden)
			}
			if err != nil && !goesOn {
				return
			}
		}
	}()
	return o
}

func (o *output) close() error {
	// A process that left the group may hold the pipe for ever.
	closesWithin(o.ended, time.Second)
	_ = o.pipe.Close()
	if <-o.ended; o.err != nil {
		return fmt.Errorf("writing the server's log: %w", o.err)
	}
	return nil
}

// Tail returns up to count lines from the end of a log file.
func Tail(path string, count int) []string {
	const window = 16 << 10
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	_, _ = file.Seek(-window, io.SeekEnd) // A shorter file is read from its start.
	text, _ := io.ReadAll(io.LimitReader(file, window))
	// Progress bars end their lines with a carriage return.
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	return lines[max(len(lines)-count, 0):]
}
