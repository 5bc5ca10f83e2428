package baseline_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/harness/baseline"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

func TestBaseline(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "baseline")
}

var _ = Describe("A baseline's file", func() {
	read := func(text string) (*baseline.Baseline, error) {
		path := filepath.Join(GinkgoT().TempDir(), "base.jsonl")
		Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
		return baseline.Read(path)
	}

	It("gives back every built-in request to the byte, and holds shared padding once", func() {
		loaded, err := scenarios.Load("all", nil, oracles.Checks())
		Expect(err).NotTo(HaveOccurred())
		cases, err := scenarios.Select(loaded, nil, nil)
		Expect(err).NotTo(HaveOccurred())
		b, size := &baseline.Baseline{Heading: baseline.Heading{Format: baseline.Format}}, 0
		for _, c := range cases {
			kept := baseline.Case{Name: c.Name}
			for _, request := range c.Round(1, 0, func(text string) int { return len(text) / 4 }) {
				if request.Route != nil {
					continue
				}
				kept.Questions, size = append(kept.Questions, scenarios.Question{Body: request.Body, Calls: request.Calls}), size+len(request.Body)
			}
			b.Cases = append(b.Cases, kept)
		}
		var text bytes.Buffer
		Expect(b.Write(&text)).To(Succeed())
		Expect(text.Len()).To(BeNumerically("<", size/2))
		Expect(read(text.String())).To(HaveField("Cases", b.Cases))
	})

	const opening = `{"baseline":2}` + "\n" + `{"case":"a"}` + "\n"
	asking := func(body string) string { return `{"question":{"of":"a","steps":["b"],"body":` + body + "}}\n" }
	saying := func(text string) string {
		quoted, _ := json.Marshal(text)
		return asking(`{"messages":[{"role":"user","content":` + string(quoted) + `}]}`)
	}
	passage := `{"padding":"0123456789ab","text":"` + strings.Repeat("a", 1<<20) + `"}` + "\n"

	DescribeTable("is refused", func(lines, message string) {
		Expect(read(opening + lines)).Error().To(MatchError(MatchRegexp(`base.jsonl:\d: .*` + message)))
	},
		Entry("with an image", asking(`{"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"a.png"}}]}]}`), "only text"),
		Entry("with an image under a key that is there twice", asking(`{"messages":[{"content":"a","content":[{"image":"a.png"}],"content":"b"}]}`), "only text"),
		Entry("with a field that SDKs echo, if it holds something", asking(`{"messages":[{"refusal":null,"audio":{"url":"a.wav"}}]}`), "only text"),
		Entry("with a tool that is a server", asking(`{"messages":[{}],"tools":[{"type":"mcp","server_url":"a"}]}`), "must be functions"),
		Entry("with a schema from elsewhere", asking(`{"messages":[{}],"response_format":{"schema":{"\u0024ref":"a.json"}}}`), `refers to "a.json"`),
		Entry("with no messages", asking(`7`), "needs a body"),
		Entry("with a question of no case", `{"question":{"of":"b"}}`, `the case "b"`),
		Entry("with padding that is lost", saying("{{0123456789ab}}"), "no earlier line has the padding"),
		Entry("with padding that breaks out of its string", `{"padding":"0123456789ab","text":"a\"b"}`, "plain sentences"),
		Entry("with padding that would fill the memory", passage+saying(strings.Repeat("{{0123456789ab}}", 1e4)), "over the limit of 256 MiB"),
	)
})
