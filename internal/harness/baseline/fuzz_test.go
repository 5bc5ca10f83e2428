package baseline_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/baseline"
	"github.com/inferdiff/inferdiff/internal/harness/compare"
	"github.com/inferdiff/inferdiff/internal/wire"
)

func FuzzBaseline(f *testing.F) {
	const opening = `{"baseline":1,"seed":1,"counts":{"a":1}}` + "\n" + `{"case":"a","verdicts":{"b":"pass"}}` + "\n"
	f.Add([]byte(opening + `{"request":"k","content":"a b","finish":"stop","steps":[[["a",-1,-2],[" b",-3]],[[" b",0],["",-1]],[["",0],["c",-1]]]}`))
	f.Add([]byte(opening + `{"request":"k","reasoning":{"base64":"/w=="},"calls":[{"name":"f"}],"steps":[[["\ufffd",-1]],[["a",-1],["b",-1]]]}`))
	f.Add([]byte(opening + `{"padding":"0123456789ab","text":"It is. "}` + "\n" + `{"question":{"of":"a","steps":["b"],"body":{"messages":[{"content":"{{0123456789ab}}Hi"}]},"calls":[]}}`))
	path := filepath.Join(f.TempDir(), "baseline")
	f.Fuzz(func(t *testing.T, text []byte) {
		g := NewWithT(t)
		read := func(text []byte) (*baseline.Baseline, error) {
			// Some file systems wait for the disk when a file is overwritten.
			g.Expect(os.RemoveAll(path)).To(Succeed())
			g.Expect(os.WriteFile(path, text, 0o600)).To(Succeed())
			return baseline.Read(path)
		}
		baseline, err := read(text)
		if err != nil {
			g.Expect(err).To(MatchError(HavePrefix(path)))
			return
		}
		var first, second bytes.Buffer
		g.Expect(baseline.Write(&first)).To(Succeed())
		again, err := read(first.Bytes())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(again.Write(&second)).To(Succeed())
		g.Expect(second.String()).To(Equal(first.String()))

		// Whatever is accepted can serve as a reference.
		for _, answer := range baseline.Answers {
			response := answer.Response()
			own := wire.Parse(response.Status, response.ContentType, response.Body)
			g.Expect(own.Logprobs).To(HaveLen(len(answer.Steps)))
			for _, reply := range []wire.Reply{own, {Content: "a c"}, {Reasoning: "b"}} {
				replay := compare.Diverge(&history.Sample{Reply: reply}, answer)
				g.Expect(replay.Problem != "" || len(replay.Positions) > 0).To(BeTrue())
			}
		}
	})
}
