package bisect

import (
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("a folder with another program's file", func(name string, refused bool) {
	dir := GinkgoT().TempDir()
	const theirs = `{"dose": 3}`
	Expect(os.WriteFile(filepath.Join(dir, name), []byte(theirs), 0o600)).To(Succeed())
	if j, err := openJournal(dir, "search"); refused {
		Expect(err).To(MatchError(ContainSubstring(name + " is not from a search")))
	} else {
		Expect(err).NotTo(HaveOccurred())
		Expect(j.close()).To(Succeed())
	}
	Expect(os.ReadFile(filepath.Join(dir, name))).To(BeEquivalentTo(theirs))
},
	Entry(nil, "trials.jsonl", true),
	Entry(nil, "conclusion.json", true),
	Entry(nil, "001-v1", true),
	Entry(nil, "notes.txt", false),
)
