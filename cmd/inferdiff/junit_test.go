package main

import (
	"context"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// timed is any element of a JUnit report.
type timed struct {
	Time      float64 `xml:"time,attr"`
	Timestamp string  `xml:"timestamp,attr"`
	Suites    []timed `xml:"testsuite"`
	Cases     []timed `xml:"testcase"`
}

func timesOf(text string) (report timed) {
	GinkgoHelper()
	Expect(xml.Unmarshal([]byte(text), &report)).To(Succeed())
	return report
}

var _ = Describe("JUnit's times", func() {
	// retime has a run's exchanges start at these seconds past noon, and last 1.5 seconds each.
	retime := func(dir string, starts ...float64) {
		var lines []string
		for line := range strings.Lines(read(dir + "/history.jsonl")) {
			if gjson.Get(line, "exchange").Exists() {
				line, _ = sjson.Set(strings.TrimSpace(line), "exchange.response.started", time.Date(2030, 1, 2, 12, 0, 0, int(starts[0]*1e9), time.UTC))
				line, _ = sjson.Set(line, "exchange.response.elapsed_ns", 1_500_000_000)
				line, starts = line+"\n", starts[1:]
			}
			lines = append(lines, line)
		}
		writeFile(dir+"/history.jsonl", strings.Join(lines, ""))
	}
	twoOfTwo := func(ctx context.Context, url string, flags ...string) {
		GinkgoHelper()
		writeFile("two.yaml", `name: two
matrix: {word: [one, two]}
steps: [{repeat: 2, request: {messages: [{role: user, content: $word}], temperature: 0}}]
checks: [no-leak, no-degeneration, framing]`)
		Expect(inferdiff(ctx, append([]string{"run", url, "--scenarios", "two.yaml", "--seed", "1"}, flags...)...)).To(exits(exitPass))
	}
	reported := func(ctx context.Context, dir string) timed {
		return timesOf(inferdiff(ctx, "report", dir, "--format", "junit").Stdout)
	}
	var sample string
	BeforeEach(func() {
		sample, _ = filepath.Abs("testdata/format-1")
		GinkgoT().Chdir(GinkgoT().TempDir())
	})

	It("count a case once for all its checks, requests in flight together once, and no pause", func(ctx context.Context) {
		twoOfTwo(ctx, leaking(), "--out", "run")
		retime("run", 7, 7.25, 60, 3600)
		want := timed{Time: 4.75, Suites: []timed{{Time: 4.75, Timestamp: "2030-01-02T12:00:07", Cases: []timed{{Time: 1.75}, {Time: 3}}}}}
		Expect(reported(ctx, "run")).To(Equal(want))
		Expect(inferdiff(ctx, "judge", "run")).To(exits(exitPass))
		Expect(reported(ctx, "run")).To(Equal(want))
	})

	It("keep those of the cases that a resumed run had finished, and not of the attempt that it set aside", func(ctx context.Context) {
		url := leaking()
		twoOfTwo(ctx, url, "--out", "run")
		retime("run", 0, 2, 4, 6)
		history := strings.TrimSpace(read("run/history.jsonl"))
		writeFile("run/history.jsonl", history[:strings.LastIndex(history, "\n")+1])
		twoOfTwo(ctx, url, "--out", "run", "--resume", "--junit", "resumed.xml")
		cases := timesOf(read("resumed.xml")).Suites[0].Cases
		Expect(cases[0].Time).To(Equal(3.0))
		Expect(cases[1].Time).NotTo(Equal(3.0))
	})

	It("add up over shards", func(ctx context.Context) {
		url := leaking()
		for _, index := range []string{"1", "2"} {
			twoOfTwo(ctx, url, "--shard", index+"/2", "--out", "shards/"+index)
			retime("shards/"+index, 0, 2, 4, 6)
		}
		Expect(reported(ctx, "shards")).To(And(HaveField("Time", 6.0), HaveField("Suites", ConsistOf(HaveField("Time", 6.0)))))
	})

	It("come from a run folder of the first release too", func(ctx context.Context) {
		Expect(os.CopyFS("old", os.DirFS(sample))).To(Succeed())
		Expect(reported(ctx, "old").Time).To(BeNumerically(">", 0))
	})
})
