package output_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/system/output"
)

func TestOutput(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Output")
}

var _ = Describe("an output", func() {
	kind := output.Kind{Name: "a list", Start: regexp.MustCompile(`^list`)}
	BeforeEach(func() { GinkgoT().Chdir(GinkgoT().TempDir()) })

	It("keeps the mode of the file that it replaces, and leaves a hard link to that as it was", func() {
		Expect(os.WriteFile("file", []byte("\xff\xfel\x00i\x00s\x00t\x00"), 0o600)).To(Succeed())
		Expect(os.Link("file", "backup")).To(Succeed())
		Expect(output.File{Path: "file", Kind: kind}.Write([]byte("list 2"))).To(Succeed())
		Expect(os.ReadFile("file")).To(BeEquivalentTo("list 2"))
		Expect(os.Stat("file")).To(HaveField("Mode()", fs.FileMode(0o600)))
		Expect(os.ReadFile("backup")).To(HaveLen(10))
	})

	It("follows what is printed, if it names the file that stdout goes to", func() {
		log, err := os.Create("log")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(log.Close)
		defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
		os.Stdout = log
		Expect(log.WriteString("table ")).Error().NotTo(HaveOccurred())
		Expect(output.File{Path: "log", Kind: kind}.Write([]byte("list "))).To(Succeed())
		Expect(log.WriteString("end")).Error().NotTo(HaveOccurred())
		Expect(os.ReadFile("log")).To(BeEquivalentTo("table list end"))
	})

	It("that must be new replaces nothing", func() {
		Expect(output.Create("file", []byte("first"), 0o600)).To(Succeed())
		Expect(output.Create("file", []byte("second"), 0o600)).To(MatchError(fs.ErrExist))
		Expect(os.ReadFile("file")).To(BeEquivalentTo("first"))
	})

	It("is where the system would put it, and refused on a loop of links", func() {
		Expect(os.MkdirAll("a/b", 0o700)).To(Succeed())
		Expect([]error{os.Symlink("a/b", "deep"), os.Symlink("../next", "a/b/ahead"), os.Symlink("loop", "loop"), os.Symlink("absent/../ring", "ring")}).To(HaveEach(Succeed()))
		Expect(output.Resolve("deep/../new")).To(Equal(filepath.Join(output.Resolve("."), "a/new")))
		Expect(output.Same("deep/ahead", "a/next")).To(BeTrue())
		Expect(output.Same("deep/ahead", "next")).To(BeFalse())
		Expect(output.Same("ring", "next")).To(BeFalse())
		Expect(output.File{Path: "loop", Kind: kind}.Check()).To(MatchError(ContainSubstring("symbolic links")))
	})
})
