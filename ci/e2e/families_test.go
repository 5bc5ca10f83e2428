package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/ci/internal/puppets"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

// puppetOn makes a template's puppet, and runs it on a server with the flags that inferdiff puppet prints.
func puppetOn(ctx context.Context, server puppets.Server, template string, cases []string) outcome {
	GinkgoHelper()
	folder := GinkgoT().TempDir()
	made := execute(ctx, program, "puppet", "canary", folder, "--template", testassets.Need(template))
	made.expectPass()
	recipe := regexp.MustCompile(`Serve it with ` + server.Name + `.*\n.*` + regexp.QuoteMeta(folder) + `\S*(.*)`).FindStringSubmatch(made.Stdout)
	Expect(recipe).NotTo(BeNil(), made.Stdout)
	if setting := regexp.MustCompile(`Start the server with (\w+)=(\w+)`).FindStringSubmatch(made.Stdout); setting != nil {
		GinkgoT().Setenv(setting[1], setting[2])
	}
	return launched(ctx, server.Target, settings{
		"MODEL": folder, "GGUF": filepath.Join(folder, "puppet.gguf"), "CONTEXT": "16384", "PARSERS": "", "FLAGS": recipe[1],
		"MODELFILE": modelfile(strings.Replace(read(folder, "Modelfile"), "FROM ./", "FROM "+folder+"/", 1)),
	}, append(only(cases), "--suite", "puppet", "--weights", folder, "--max-prompt-tokens", "8192", "--timeout", "3m")...)
}

var _ = Describe("A family's puppet has no failure but the known ones", weekly, slow, func() {
	for _, server := range puppets.Servers {
		for _, family := range puppets.Families {
			if family.Lacking[server.Target] != "" {
				continue
			}
			It("on "+server.Target+" with "+family.Key, func(ctx context.Context) {
				o := puppetOn(ctx, server, family.Template, server.Cases)
				Expect(o.Code).To(BeElementOf(0, 1), o.Stderr)
				if kept := os.Getenv("INFERDIFF_KEEP_RUNS"); kept != "" {
					Expect(os.CopyFS(filepath.Join(kept, puppets.Folder(server, family)), os.DirFS(o.dir))).To(Succeed())
				}
				stored, err := judge.Stored(o.dir)
				Expect(err).NotTo(HaveOccurred())
				Expect(puppets.Defects(serverFile(""), server, family, stored)).Error().NotTo(HaveOccurred())
			})
		}
	}
})
