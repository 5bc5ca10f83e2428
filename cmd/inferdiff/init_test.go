package main

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gcustom"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

// fitSchema matches YAML or JSON text whose every document fits one of our schemas.
func fitSchema(name string) OmegaMatcher {
	GinkgoHelper()
	text, err := schemaText(name)
	Expect(err).NotTo(HaveOccurred())
	var described any
	Expect(json.Unmarshal(text, &described)).To(Succeed())
	compiler := jsonschema.NewCompiler()
	Expect(compiler.AddResource("schema.json", described)).To(Succeed())
	schema := compiler.MustCompile("schema.json")
	return gcustom.MakeMatcher(func(text string) (bool, error) {
		for part := range strings.SplitSeq(text, "\n---\n") {
			var document any
			if err := yaml.Unmarshal([]byte(part), &document); err != nil {
				return false, err
			}
			if err := schema.Validate(document); err != nil {
				GinkgoWriter.Println(err)
				return false, nil
			}
		}
		return true, nil
	}).WithMessage("fit the schema " + name)
}

var _ = Describe("init", func() {
	BeforeEach(func() { GinkgoT().Chdir(GinkgoT().TempDir()) })

	It("writes files that load, pass on the engine and fit the schemas that they name", func(ctx context.Context) {
		Expect(inferdiff(ctx, "init")).To(exits(exitPass, "wrote inferdiff.yaml", "run --scenarios scenarios"))
		Expect(inferdiff(ctx, "list", "targets")).To(exits(exitPass, "local", "running"))
		Expect(inferdiff(ctx, "run", "--scenarios", "scenarios")).To(exits(exitPass, "2 passed"))
		for file, name := range map[string]string{"inferdiff.yaml": "config", "scenarios/example.yaml": "scenario"} {
			Expect(read(file)).To(fitSchema(name))
			_, named, _ := strings.Cut(strings.Split(read(file), "\n")[0], "$schema=")
			Expect(read(filepath.Join(filepath.Dir(file), named))).To(Equal(inferdiff(ctx, "schema", name).Stdout))
		}
	})

	It("keeps the user's files", func(ctx context.Context) {
		writeFile("inferdiff.yml", "mine")
		writeFile("scenarios/example.yaml", "mine")
		Expect(inferdiff(ctx, "init")).To(exits(exitPass, "kept  inferdiff.yml"))
		Expect("inferdiff.yaml").NotTo(BeAnExistingFile())
		Expect(read("scenarios/example.yaml")).To(Equal("mine"))
	})
})

var _ = DescribeTable("a schema takes the project's own files, and not a mistyped key", func(name, pattern, key string) {
	fits := fitSchema(name)
	files, err := filepath.Glob(filepath.Join(testdata, "../../..", pattern))
	Expect(files, err).NotTo(BeEmpty())
	for _, file := range files {
		Expect(read(file)).To(fits, file)
	}
	Expect(strings.ReplaceAll(read(files[0]), key+":", key+"s:")).NotTo(fits)
},
	Entry(nil, "scenario", "scenarios/*/*.yaml", "request"),
	Entry(nil, "config", "examples/*.yaml", "launch"),
	Entry(nil, "config", "internal/commands/config/testdata/*.yaml", "launch"),
	Entry(nil, "known-failing", "ci/e2e/servers/[l-z]*.yaml", "reason"),
)

var _ = It("prints its version, and completion for shells", func(ctx context.Context) {
	Expect(inferdiff(ctx, "version")).To(exits(exitPass, `^inferdiff \S+ \(go1\.`))
	Expect(inferdiff(ctx, "completion", "zsh")).To(exits(exitPass, "#compdef inferdiff"))
	Expect(inferdiff(ctx, "__complete", "report", "--format", "")).To(exits(exitPass, "junit\n"))
})
