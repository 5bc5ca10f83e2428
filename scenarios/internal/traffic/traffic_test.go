package traffic_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/scenarios/internal/traffic"
)

func TestTraffic(t *testing.T) {
	RegisterFailHandler(Fail)
	// Properties repeat from run to run unless -rapid.seed says otherwise.
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		NewWithT(t).Expect(seed.Set("1")).To(Succeed())
	}
	RunSpecs(t, "Traffic")
}

func body(text any) string {
	return fmt.Sprintf(`{"messages":[{"role":"user","content":"%v"}],"top_p":1.0}`, text)
}

func requestsOf(text string, start uint64) (bodies, labels []string, _ error) {
	file, err := traffic.Read("f.jsonl", strings.NewReader(text))
	for turn := 0; err == nil && turn < file.Count; turn++ {
		var request traffic.Request
		request, err = file.At(start, turn)
		bodies, labels = append(bodies, string(request.Body)), append(labels, request.Label)
	}
	return bodies, labels, err
}

var (
	a, b     = body("é"), body("b")
	utf16, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b + "\r\n")
)

var _ = DescribeTable("the same requests are read from", func(text string, wantLabels ...string) {
	bodies, labels, err := requestsOf(text, 0)
	Expect(bodies, err).To(Equal([]string{a, b}))
	Expect(labels).To(Equal(wantLabels))
},
	Entry("JSON Lines", a+"\n"+b, "line 1", "line 2"),
	Entry("those with a byte order mark, CRLF and blank lines", "\uFEFF\r\n"+a+"\r\n\r\n"+b+"\r\n\r\n", "line 2", "line 4"),
	Entry("those with comments", "# [mine]\n"+a+"\n  // {\"\n"+b+"\n#", "line 2", "line 4"),
	Entry("UTF-16", utf16, "line 1", "line 2"),
	Entry("an indented list", "[\n  "+strings.ReplaceAll(a, ",", ",\n    ")+",\n  "+b+"\n]\n", "line 2", "line 5"),
	Entry("an OpenAI batch", `{"custom_id":"x","method":"POST","url":"/v1/chat/completions","body":{"model":"m",`+a[1:]+"}\n"+`{"custom_id":7,"body":`+b+"}", "line 1 (x)", "line 2 (7)"),
	Entry("a verifier's results", `{"request":`+a+`,"status":"success"}`+"\n"+`{"request":`+b+"}", "line 1", "line 2"),
)

var _ = DescribeTable("a mistake is refused with its line", func(text, message string) {
	_, _, err := requestsOf(text, 0)
	Expect(err).To(MatchError(ContainSubstring(message)))
},
	Entry(nil, " \n", "f.jsonl: the file holds no request"),
	Entry(nil, a+"\n"+b[:20], "f.jsonl:2: the request that starts here cannot be read"),
	Entry(nil, a+"\n\n"+`{"id":1,"text":"Hi"}`, `f.jsonl:3: found an object with "id", "text"; an entry is a request for chat completions or Messages ("messages")`),
	Entry(nil, `{"instruction":"Add","input":"1 2"}`, `found an object with "instruction", "input"`),
	Entry(nil, `["Hi"]`, `f.jsonl:1: found "Hi" and no JSON object`),
	Entry(nil, `{"prompt":[1,2]}`, `"prompt" must be text that is not blank, or a list of messages, not [1,2]`),
	Entry(nil, `{"Prompt":"Hi"}`, `is "Prompt" meant for "prompt"?`),
	Entry(nil, `{"input":"Hi","previous_response_id":"r"}`, "f.jsonl:1: no chat request can say this of a Responses request: previous_response_id"),
	Entry(nil, `{"question":[[],[]],"involved_classes":[]}`, "f.jsonl:1: this BFCL entry has several turns"),
	Entry(nil, a+"\n{\n\"top_p\":0,5}", "f.jsonl:3:11: invalid character '5' looking for beginning of object key string\n    \"top_p\":0,5}\n              ^"),
	Entry(nil, `{"mesages":[]}`, `is "mesages" meant for "messages"?`),
	Entry(nil, a+"\n"+`{"messages":[{}]}`, `f.jsonl:2: message 1 needs "role"`),
	Entry(nil, `{"url":"/v1/embeddings","body":{}}`, `f.jsonl:1: found a request for "/v1/embeddings"`),
	Entry(nil, "["+a+",\n"+b, "f.jsonl:2:"),
	Entry(nil, "["+a+"]\n"+b, "f.jsonl:2: nothing may follow"),
	Entry(nil, a+"\n"+body("\xe9"), "f.jsonl:2: this is not UTF-8"),
	Entry("too long a request", body(strings.Repeat("x", traffic.MaxRequestBytes)), "over the limit of 32 MiB"),
)

var _ = It("gives each request once, and spreads the first over the file", func() {
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		lines := make([]string, rapid.IntRange(1, 200).Draw(t, "count"))
		for i := range lines {
			lines[i] = body(fmt.Sprint(2*i/len(lines), "-", i))
		}
		bodies, _, err := requestsOf(strings.Join(lines, "\n"), rapid.Uint64().Draw(t, "start"))
		g := NewWithT(t)
		g.Expect(err).NotTo(HaveOccurred())
		if len(lines) >= 100 {
			g.Expect(strings.Count(strings.Join(bodies[:40], ""), `"0-`)).To(BeNumerically("~", 20, 6))
		}
		g.Expect(slices.Sorted(slices.Values(bodies))).To(Equal(slices.Sorted(slices.Values(lines))))
	})
})
