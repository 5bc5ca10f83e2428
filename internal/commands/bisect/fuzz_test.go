package bisect

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

// FuzzJournal checks that a journal is refused and left as it is, or takes one more trial after those that it has.
func FuzzJournal(f *testing.F) {
	const head = `{"format":1,"search":"s"}` + "\n"
	f.Add(head + `{"revision":"a","findings":[{"case":"c","verdict":"fail"}],"needs":{"c":["s"]}}` + "\n" + `{"revision":"b","pro`)
	f.Add(head + "\n")
	f.Add(head[:5])
	dir := f.TempDir()
	path := filepath.Join(dir, journalFile)
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		// Some file systems wait for the disk when a file is overwritten.
		g.Expect(os.RemoveAll(path)).To(Succeed())
		g.Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
		before, err := openJournal(dir, "s")
		if err != nil {
			g.Expect(os.ReadFile(path)).To(BeEquivalentTo(text))
			return
		}
		next := trial{Revision: "next"}
		g.Expect(before.append(next)).To(Succeed())
		g.Expect(before.close()).To(Succeed())
		after, err := openJournal(dir, "s")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(after.close()).To(Succeed())
		g.Expect(after.past).To(Equal(append(before.past, next)))
	})
}
