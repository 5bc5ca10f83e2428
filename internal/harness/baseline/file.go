package baseline

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/compare"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Format is the version of a baseline file.
const Format = 2

// Baseline is what later runs need of a run: its questions and verdicts, and its replies by a digest of their requests.
type Baseline struct {
	// Name is its path, or the name of the server that it was just recorded from.
	Name string
	Heading
	Cases   []Case
	Answers map[string]compare.Answer
	// Caveat, unless it is "", holds for every case.
	Caveat history.Caveat
}

// Heading is a baseline's first line.
type Heading struct {
	Format  int    `json:"baseline"`
	Version string `json:"inferdiff"`
	Seed    uint64 `json:"seed"`
	// Server is its name and version.
	Server    string            `json:"server,omitempty"`
	Precision history.Precision `json:"precision"`
	Files     []history.File    `json:"files,omitempty"`
	Logprobs  bool              `json:"logprobs"`
	history.Loaded
	// ListsRefusals says that a case with no verdict for its optional steps had them all served.
	ListsRefusals bool `json:"lists_refusals,omitempty"`
	// NoSystem says why the run sent no system messages, or is "".
	NoSystem string `json:"no_system,omitempty"`
	// Neutral says that the requests turned off the server's own sampler defaults. If not, a run against it must leave them on too.
	Neutral bool `json:"neutral,omitempty"`
	// Canary is a digest of the canary or of the hybrid one, if that was the model.
	Canary string `json:"canary,omitempty"`
	// DayEnds is the midnight after the run. Dated says that its prompts are known to have had the date.
	DayEnds time.Time `json:"day_ends,omitzero"`
	Dated   bool      `json:"dated,omitempty"`
	// MaxPromptTokens is the run's limit, or 0.
	MaxPromptTokens int `json:"max_prompt_tokens,omitempty"`
	// TokensPerByte and Counts say how padding was sized, so that a later run pads to the very same prompts.
	TokensPerByte float64        `json:"tokens_per_byte,omitempty"`
	Counts        map[string]int `json:"counts,omitempty"`
}

// Case is one case's verdicts, by oracle.
type Case struct {
	Name     string            `json:"case"`
	Digest   string            `json:"digest"`
	Source   string            `json:"source,omitempty"`
	Verdicts map[string]string `json:"verdicts"`
	// Partial is set if Questions may lack steps that the case had.
	Partial   bool                 `json:"partial,omitempty"`
	Questions []scenarios.Question `json:"-"`
	// checks is nil for a case that was read from a file.
	checks []history.Check
}

// question is the line of one of a case's questions.
type question struct {
	Case string `json:"of"`
	scenarios.Question
}

// line is any line after the heading.
type line struct {
	*Case
	Padding  string    `json:"padding,omitempty"`
	Text     string    `json:"text,omitempty"`
	Question *question `json:"question,omitempty"`
	Request  string    `json:"request,omitempty"`
	*compare.Answer
}

// Write gives each case, passage of padding, question and reply a line, in a fixed order, so that a new baseline makes a small diff.
func (b *Baseline) Write(out io.Writer) error {
	lines := []any{b.Heading}
	var questions []any
	padding, room := passages{}, mostQuestionBytes
	for _, c := range b.Cases {
		lines = append(lines, line{Case: &c})
		for _, q := range c.Questions {
			packed := padding.pack(q.Body)
			if room -= len(q.Body); room < len(packed) {
				return errTooManyQuestions
			}
			q.Body = packed
			questions = append(questions, line{Question: &question{c.Name, q}})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(padding)) {
		lines = append(lines, line{Padding: key, Text: padding[key]})
	}
	lines = append(lines, questions...)
	for _, key := range slices.Sorted(maps.Keys(b.Answers)) {
		lines = append(lines, line{Request: key, Answer: new(b.Answers[key])})
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, next := range lines {
		if err := encoder.Encode(next); err != nil {
			return err
		}
	}
	return nil
}

// Read reads a baseline file, also as an editor or git may have re-encoded it.
func Read(path string) (_ *Baseline, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	const longestLine = 64 << 20
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, longestLine)
	b := reader{Baseline: &Baseline{Answers: map[string]compare.Answer{}}, padding: passages{}, places: map[string]int{}, room: mostQuestionBytes}
	for number := 1; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if err := b.add(lines.Bytes()); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(b.Cases) == 0 {
		return nil, fmt.Errorf("%s has no case, so it is not a baseline", path)
	}
	if b.Format == 1 {
		b.noteCanary("", "", "")
	}
	return b.Baseline, nil
}

// reader is a baseline as far as it has been read.
type reader struct {
	*Baseline
	padding passages
	places  map[string]int
	// room is how many more bytes of questions it takes.
	room int
}

func (b *reader) add(text []byte) error {
	if b.Format == 0 {
		err := json.Unmarshal(text, &b.Heading)
		switch {
		case b.Format > Format:
			return fmt.Errorf("format %d is newer than this inferdiff, which reads format %d", b.Format, Format)
		case b.Format < 1:
			return errors.New("this is not a baseline; make one with --save-baseline, or name a run folder")
		}
		return err
	}
	var next line
	switch err := json.Unmarshal(text, &next); {
	case err != nil:
		return err
	case next.Case != nil:
		if !b.ListsRefusals && next.Verdicts != nil {
			next.Verdicts[history.OptionalSteps] = "skipped"
		}
		b.places[next.Name], b.Cases = len(b.Cases), append(b.Cases, *next.Case)
	case next.Padding != "" && !plainText.MatchString(next.Text):
		return errors.New("padding must be plain sentences")
	case next.Padding != "":
		b.padding[next.Padding] = next.Text
	case next.Question != nil:
		return b.addQuestion(*next.Question)
	case next.Answer == nil || next.Request == "":
		return errors.New("this is no case, padding, question or reply")
	case slices.ContainsFunc(next.Steps, func(step compare.Step) bool { return len(step) == 0 }):
		return errors.New("a step has no token")
	default:
		b.Answers[next.Request] = *next.Answer
	}
	return nil
}

func (b *reader) addQuestion(q question) (err error) {
	place, found := b.places[q.Case]
	if !found {
		return fmt.Errorf("no earlier line has the case %.80q", q.Case)
	}
	if q.Body, err = b.padding.unpack(q.Body, b.room); err != nil {
		return err
	}
	b.room, b.Cases[place].Questions = b.room-len(q.Body), append(b.Cases[place].Questions, q.Question)
	return checkBody(q.Body)
}
