package e2e_test

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/oracles"
)

// blocksOf returns a page's code blocks in the languages that match a pattern.
func blocksOf(page, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```(?:"+language+")\n(.*?)```").FindAllStringSubmatch(read(checkout, page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// follow runs a page's sh blocks in an empty folder. Commands that need the reader's own server are in console blocks.
func follow(ctx context.Context, page string) string {
	GinkgoT().Setenv("PATH", filepath.Dir(program)+":"+os.Getenv("PATH"))
	return shell(ctx, GinkgoT().TempDir(), strings.Join(blocksOf(page, "sh"), "\n"))
}

func pages() []string {
	names, err := fs.Glob(os.DirFS(checkout), "docs/*.md")
	Expect(names, err).NotTo(BeEmpty())
	return append(names, "README.md")
}

var _ = Describe("The docs", func() {
	DescribeTable("have a guide that runs as it is written:", func(ctx context.Context, page, output string) {
		Expect(follow(ctx, page)).To(MatchRegexp("(?s)" + output))
	},
		Entry(nil, "docs/debugging.md", `first bad token.*exit code 1.*with a repetition penalty of 1\.1.*bug\.md.*Serve with: --fault hidden-penalty\n\nfirst bad commit`),
		Entry(nil, "docs/ci.md", `\npass: [^\n]*known to fail.*exit code 1.*first bad run[^\n]*nights/20270102.*exit code 1`),
	)

	It("start with a walk that passes, fails and is explained on llama.cpp", func(ctx context.Context) {
		GinkgoT().Setenv("PATH", filepath.Dir(testassets.Need("llama/bin/llama-server"))+":"+os.Getenv("PATH"))
		GinkgoT().Setenv("OMP_NUM_THREADS", "1")
		Expect(follow(ctx, "docs/getting-started.md")).To(MatchRegexp(
			`(?s)\npass: 2 passed.*first bad token.*exit code 1.*forward pass \(confirmed\).*at RoPE base 10000\n`))
	})

	It("describe every check", func() {
		page := read(checkout, "docs/checks.md")
		for _, check := range oracles.List() {
			Expect(page).To(ContainSubstring("`%s`", check.Name))
		}
	})

	It("have only commands and flags that exist", func(ctx context.Context) {
		command := regexp.MustCompile(`(?m)^(?:\$ )?(?:inferdiff|go run \./cmd/inferdiff) ((?:'[^']*'|\\\n|[^\n#>|'])*)`)
		var lines []string
		for _, page := range pages() {
			for _, match := range command.FindAllStringSubmatch(strings.Join(blocksOf(page, "sh|console"), ""), -1) {
				lines = append(lines, match[1])
				// The flags are parsed before --help is heeded.
				Expect(execute(ctx, "sh", "-c", `"$0" `+match[1]+" --help", program).Stderr).To(BeEmpty(), "%s: %s", page, match[0])
			}
		}
		Expect(len(lines)).To(BeNumerically(">", 30))
	})

	It("have targets that load", func(ctx context.Context) {
		for _, block := range blocksOf("docs/servers.md", "yaml") {
			config := write(GinkgoT().TempDir(), "inferdiff.yaml", block)
			execute(ctx, program, "list", "targets", "--config", config).expectPass()
		}
	})

	It("link only to files and headings that exist, and the README to every page", func() {
		anchors := func(path string) (found []string) {
			for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(read(path), -1) {
				found = append(found, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
			}
			return found
		}
		var broken []string
		for _, page := range pages() {
			for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(read(checkout, page), -1) {
				path := filepath.Join(checkout, filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
				if _, err := os.Stat(path); err != nil || link[2] != "" && !slices.Contains(anchors(path), link[2]) {
					broken = append(broken, page+": "+link[0])
				}
			}
			Expect(read(checkout, "README.md") + "(README.md").To(ContainSubstring("(" + page))
		}
		Expect(broken).To(BeEmpty())
	})
})
