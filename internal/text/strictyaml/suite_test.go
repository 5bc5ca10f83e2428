package strictyaml_test

import (
	"flag"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

func TestStrictYAML(t *testing.T) {
	RegisterFailHandler(Fail)
	// Properties repeat from run to run unless -rapid.seed says otherwise.
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		NewWithT(t).Expect(seed.Set("1")).To(Succeed())
	}
	RunSpecs(t, "strictyaml")
}

func parse(text string) ([]*strictyaml.Node, error) {
	return strictyaml.Parse("f.yaml", strings.NewReader(text))
}

// asJSON returns the documents of a file as JSON, one a line.
func asJSON(text string) (string, error) {
	documents, err := parse(text)
	var lines []string
	for _, document := range documents {
		lines = append(lines, string(document.JSON()))
	}
	return strings.Join(lines, "\n"), err
}

// headline returns an error's first line, which has the place and the cause.
func headline(_ any, err error) string {
	GinkgoHelper()
	Expect(err).To(HaveOccurred())
	first, _, _ := strings.Cut(err.Error(), "\n")
	return first
}
