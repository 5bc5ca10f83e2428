package testassets

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestAssets(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "testassets")
}

var _ = Describe("Need", func() {
	var root string

	// outcome says how a spec that needs rel would end.
	outcome := func(rel string) (ending string) {
		need(rel,
			func(message string, _ ...int) { ending = "skip: " + message },
			func(message string, _ ...int) { ending = "fail: " + message })
		return ending
	}

	BeforeEach(func() {
		root = GinkgoT().TempDir()
		GinkgoT().Setenv("INFERDIFF_ASSETS", root)
		GinkgoT().Setenv("CI", "")
	})

	It("returns the path of an asset that exists", func() {
		path := filepath.Join(root, "llama", "bin")
		Expect(os.MkdirAll(path, 0o755)).To(Succeed())
		Expect(outcome("llama/bin")).To(BeEmpty())
		Expect(Need("llama/bin")).To(Equal(path))
	})

	It("skips when the asset is missing", func() {
		Expect(outcome("llama/bin")).To(HavePrefix("skip: needs the asset llama/bin"))
	})

	It("counts a dangling link as missing", func() {
		Expect(os.Symlink(filepath.Join(root, "gone"), filepath.Join(root, "model"))).To(Succeed())
		Expect(outcome("model")).To(HavePrefix("skip: "))
	})

	It("fails instead under CI", func() {
		GinkgoT().Setenv("CI", "true")
		Expect(outcome("llama/bin")).To(HavePrefix("fail: needs the asset llama/bin"))
	})

	DescribeTable("says what is wrong with INFERDIFF_ASSETS",
		func(value, reason string) {
			GinkgoT().Setenv("INFERDIFF_ASSETS", value)
			Expect(outcome(".")).To(And(HavePrefix("skip: "), HaveSuffix(reason)))
		},
		Entry("unset", "", "INFERDIFF_ASSETS is not set"),
		Entry("relative", ".", "not an absolute path"),
	)
})
