package e2e_test

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

var _ = Describe("With its clone gone, the last commit runs in an empty folder,", Label("nightly"), slow, func() {
	var dir string
	BeforeEach(func(ctx context.Context) {
		dir = GinkgoT().TempDir()
		shell(ctx, dir, `git clone --quiet "file://$1" clone; git -C clone tag v0.99.0`, checkout)
	})
	expectRun := func(ctx context.Context) {
		GinkgoHelper()
		Expect(shell(ctx, dir, "rm -rf clone; mkdir empty; cd empty; ../inferdiff version; ../inferdiff run --filter '*/short'")).To(MatchRegexp(`(?s)^inferdiff v0.99.0 .*\npass: `))
	}

	It("after go install", func(ctx context.Context) {
		shell(ctx, dir, `GOBIN=$PWD go install -C clone -buildvcs=true ./cmd/inferdiff`)
		expectRun(ctx)
	})

	DescribeTable("from an archive", func(ctx context.Context, edit string, archives int) {
		shell(ctx, dir+"/clone", `sed "$2" .goreleaser.yaml >../release.yaml; "$1" release --snapshot --clean --config ../release.yaml`,
			testassets.Need("goreleaser/bin/goreleaser"), edit)
		Expect(filepath.Glob(dir + "/clone/bin/dist/*.tar.gz")).To(HaveLen(archives))
		shell(ctx, dir, `tar xf clone/bin/dist/*_"$1".tar.gz; bash -n completions/inferdiff.bash; test -e docs/commands.md`, runtime.GOOS+"_"+runtime.GOARCH)
		expectRun(ctx)
	},
		Entry("for this system", fmt.Sprintf("s/goos: .*/goos: [%s]/; s/goarch: .*/goarch: [%s]/", runtime.GOOS, runtime.GOARCH), 1),
		Entry("among those for every system", weekly, "", 4),
	)
})
