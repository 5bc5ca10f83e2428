package progress

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mattn/go-runewidth"
	. "github.com/onsi/ginkgo/v2/dsl/core"
	. "github.com/onsi/ginkgo/v2/dsl/table"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

func TestProgress(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "progress")
}

const megabyte = 1_000_000

var _ = Describe("Reporter", func() {
	var (
		out      *bytes.Buffer
		clock    time.Time
		reporter *Reporter
	)

	start := func(width func() int) {
		out, clock = &bytes.Buffer{}, time.Unix(1_000_000, 0)
		reporter = newReporter(out, width, func() time.Time { return clock })
	}
	wait := func(duration time.Duration) {
		clock = clock.Add(duration)
		reporter.refresh()
	}
	lastLine := func() string {
		lines := strings.Split(out.String(), eraseLine)
		return lines[len(lines)-1]
	}

	DescribeTable("is silent about quick work",
		func(width func() int) {
			start(width)
			wait(time.Minute)
			reporter.Status("starting")
			reporter.Bytes("loading", 1, 10)
			wait(900 * time.Millisecond)
			reporter.Bytes("loading", 10, 10)
			reporter.Close()
			wait(time.Minute)
			Expect(out.String()).To(BeEmpty())
		},
		Entry("on a terminal", func() int { return 80 }),
		Entry("in a log", nil),
	)

	It("draws a bar on a terminal that has room for it", func() {
		start(func() int { return 80 })
		reporter.Bytes("loading", 100*megabyte, 400*megabyte)
		wait(time.Second)
		Expect(lastLine()).To(Equal("[####------------] loading: 25% of 400 MB"))
	})

	DescribeTable("estimates the time of work that is not counted in bytes", func(width func() int, want string) {
		start(width)
		reporter.Work("scoring", 0, 40)
		reporter.Work("scoring", 10, 40)
		wait(time.Minute)
		reporter.Work("scoring", 40, 40)
		Expect(out.String()).To(HavePrefix(want))
	},
		Entry("on a terminal", func() int { return 80 }, eraseLine+"[####------------] scoring: 25%, 3m0s left"),
		Entry("in a log", nil, "scoring: 25%, 3m0s left\nscoring: done in 1m0s\n"),
	)

	Context("on a terminal", func() {
		BeforeEach(func() { start(func() int { return 60 }) })

		DescribeTable("shows percent, rate and time left",
			func(first, second, total int, want string) {
				reporter.Bytes("loading", int64(first), int64(total))
				reporter.Bytes("loading", int64(second), int64(total))
				wait(2 * time.Second)
				Expect(out.String()).To(Equal(eraseLine + want))
			},
			Entry("from the start", 0, 100*megabyte, 400*megabyte, "loading: 25% of 400 MB, 50 MB/s, 6s left"),
			Entry("resumed", 200*megabyte, 220*megabyte, 400*megabyte, "loading: 55% of 400 MB, 10 MB/s, 18s left"),
			Entry("of unknown size", 0, 100*megabyte, -1, "loading: 100 MB, 50 MB/s"),
			Entry("stalled", 0, 0, 400*megabyte, "loading: 0% of 400 MB"),
			Entry("nearly stalled", 0, 20, 400*megabyte, "loading: 0% of 400 MB, 10 B/s"),
			Entry("restarted", 300*megabyte, 40*megabyte, 400*megabyte, "loading: 10% of 400 MB"),
		)

		It("returns to the status when a transfer ends, and clears the line on Close", func() {
			reporter.Status("starting")
			reporter.Bytes("loading", 0, 10)
			wait(time.Second)
			Expect(lastLine()).To(HavePrefix("loading"))
			reporter.Bytes("loading", 10, 10)
			Expect(lastLine()).To(Equal("starting"))
			reporter.Close()
			reporter.Close()
			Expect(out.String()).To(HaveSuffix("starting" + eraseLine))
		})

		It("keeps a rate for each of two interleaved transfers", func() {
			for second := range int64(3) {
				reporter.Bytes("first", second*10*megabyte, 100*megabyte)
				reporter.Bytes("second", second*20*megabyte, 100*megabyte)
				reporter.refresh()
				clock = clock.Add(time.Second)
			}
			Expect(lastLine()).To(Equal("second: 40% of 100 MB, 20 MB/s, 3s left"))
		})

		It("drops an abandoned transfer when the status changes", func() {
			reporter.Bytes("loading", 0, 10)
			reporter.Status("running")
			wait(time.Second)
			Expect(lastLine()).To(Equal("running"))
			reporter.Status("")
			Expect(lastLine()).To(BeEmpty())
		})

		It("prints lasting lines above the progress line", func() {
			reporter.Status("running")
			wait(time.Second)
			reporter.Println("a note")
			wait(redrawInterval)
			Expect(out.String()).To(Equal(eraseLine + "running" + eraseLine + "a note\n" + eraseLine + "running"))
		})

		It("keeps the figures of a line that is too long", func() {
			reporter.Bytes("downloading "+strings.Repeat("x", 100), 0, 400*megabyte)
			wait(time.Second)
			Expect(lastLine()).To(And(HaveLen(59), HavePrefix("downloading"), HaveSuffix(": 0% of 400 MB")))
		})
	})

	Context("in a log", func() {
		BeforeEach(func() { start(nil) })

		It("prints a plain line now and then, and the end", func() {
			for second := range int64(15) {
				reporter.Bytes("loading", second*10*megabyte, 140*megabyte)
				reporter.refresh()
				clock = clock.Add(time.Second)
			}
			Expect(out.String()).To(Equal("loading: 7% of 140 MB, 10 MB/s, 13s left\n" +
				"loading: 78% of 140 MB, 10 MB/s, 3s left\n" +
				"loading: 140 MB done in 14s\n"))
		})

		It("does not repeat a status", func() {
			reporter.Status("running")
			wait(time.Minute)
			wait(time.Minute)
			Expect(out.String()).To(Equal("running\n"))
		})

		It("spells out control characters wherever they come from", func() {
			const hostile, safe = "a\x1b[2J\r\n\u009b\u202e\xffé", `a\x1b[2J\r\n\u009b\u202e\xffé`
			reporter.Println(hostile)
			reporter.Status(hostile)
			wait(time.Minute)
			reporter.Bytes(hostile, 0, 0)
			wait(time.Minute)
			Expect(out.String()).To(Equal(safe + "\n" + safe + "\n" + safe + ": 0 B\n"))
		})
	})

	It("takes reports from many goroutines, and shows slow work unprompted", func() {
		log := gbytes.NewBuffer()
		live := New(log)
		DeferCleanup(live.Close)
		var group sync.WaitGroup
		for worker := range 8 {
			group.Go(func() {
				for done := range int64(100) {
					live.Bytes(fmt.Sprint("task ", worker), done, 99)
					live.Status("working")
				}
				live.Println("finished")
			})
		}
		group.Wait()
		Eventually(log, 10*time.Second).Should(gbytes.Say("working\n"))
		Expect(strings.Count(string(log.Contents()), "finished\n")).To(Equal(8))
	})
})

var _ = Describe("shorten", func() {
	It("never exceeds the width, even with wide characters", func() {
		for width := range 40 {
			Expect(runewidth.StringWidth(shorten(strings.Repeat("你好 🦄é", 6), width))).To(BeNumerically("<=", width))
		}
	})
})
