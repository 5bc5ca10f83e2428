package runner_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/runner"
)

// visit is a request that a hall is answering.
type visit struct {
	history.Request
	w http.ResponseWriter
	// question is the last line of the prompt, and met has those of all that were in flight with it, its own too.
	question string
	met      []string
}

func (v *visit) isSurvey() bool { return strings.Contains(v.question, "Repeat this three times") }

func (v *visit) say(text string) bool {
	fmt.Fprintf(v.w, `{"choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":%q}}]}`, text)
	return true
}

func (v *visit) refuse(status int, message string) bool {
	http.Error(v.w, fmt.Sprintf(`{"error":{"message":%q}}`, message), status)
	return true
}

// hall is a server that sees which requests are in flight together.
type hall struct {
	// quorum is how many of the first questions that begin with "q" wait for each other, as do the survey's first four in a crowd.
	quorum int
	// answer, if set, may answer a request.
	answer func(*visit) bool

	*mockserver.Server
	mutex           sync.Mutex
	flying, visited []*visit
	arrived         [2]int
	complete        [2]chan struct{}
}

func (h *hall) open() *hall {
	h.complete = [2]chan struct{}{make(chan struct{}), make(chan struct{})}
	h.Server = mockserver.Start(mockserver.Script{
		Say: func(question string) string { return "Yes, " + question[max(0, len(question)-8):] }, Streams: true, CountPrompt: func(prompt string) int { return 5 + len(prompt)/4 },
		Intercept: func(w http.ResponseWriter, r *http.Request, asked history.Request) bool {
			v := &visit{Request: asked, w: w, question: strings.TrimSpace(asked.Messages[len(asked.Messages)-1].Text)}
			if wait := h.enter(v); wait != nil {
				select {
				case <-wait:
				case <-r.Context().Done():
				}
			}
			time.Sleep(time.Millisecond) // It gives a request that should not come the chance to.
			h.mutex.Lock()
			h.flying = slices.DeleteFunc(h.flying, func(other *visit) bool { return other == v })
			h.mutex.Unlock()
			return h.answer != nil && h.answer(v)
		},
	})
	return h
}

func (h *hall) enter(v *visit) (wait chan struct{}) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, other := range h.flying {
		other.met, v.met = append(other.met, v.question), append(v.met, other.question)
	}
	h.flying, h.visited, v.met = append(h.flying, v), append(h.visited, v), append(v.met, v.question)
	kind, quorum := 0, h.quorum
	if v.isSurvey() && !strings.HasPrefix(v.question, "10.") {
		kind, quorum = 1, 4
	} else if !strings.HasPrefix(v.question, "q") || quorum == 0 {
		return nil
	}
	if h.arrived[kind]++; h.arrived[kind] == quorum {
		close(h.complete[kind])
	}
	return h.complete[kind]
}

// company returns, for each time that a question with this start was asked, those that were in flight with it.
func (h *hall) company(start string) (met [][]string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, v := range h.visited {
		if strings.HasPrefix(v.question, start) {
			met = append(met, v.met)
		}
	}
	return met
}

// asks is a scenario with a case for each list of questions.
func asks(name, keys string, lists ...string) string {
	text := fmt.Sprintf("name: %s\n%s\nchecks: [no-leak]\nsteps: [{name: ask, each: {p: $c.all}, request: {messages: [{role: user, content: $p}]}}]\nmatrix:\n  c:\n", name, keys)
	for i, list := range lists {
		text += fmt.Sprintf("    c%d: {all: [%s]}\n", i+1, list)
	}
	return text + "---\n"
}

const (
	independent = "independent: true"
	leak        = "Yes<|im_end?|>"
)

func exchangesOf(outcome *runner.Outcome) (sent []string) {
	GinkgoHelper()
	Expect(store.ReadEvents(outcome.Dir, func(event history.Event) error {
		if x := event.Exchange; x != nil {
			sent = append(sent, fmt.Sprintf("%s %d %s", event.Case, x.Number, x.Request))
		}
		return nil
	})).To(Succeed())
	return sent
}
