package main

import (
	"context"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const (
	leaves = "internal/(text|system)"
	data   = leaves + "|internal/wire$|history|scenarios"
	// checkpointReaders is all that the harness knows of the engine, besides its HTTP routes.
	checkpointReaders = "reference-engine/(checkpoint|chatformat|integrity|hub)"
	harness           = data + "|internal/wire|oracles|internal/harness"
	// sdks take minutes to compile, so only programs import them.
	sdks       = "internal/wire/sdk"
	everything = harness + "|runner|reports|reference-engine|internal/commands"
)

// layers says what each package may import besides its own layer's, by the first entry that matches it.
var layers = []struct{ layer, below string }{
	{"internal/text", ""},
	{"internal/system", "internal/text"},
	{"internal/wire/translate", ""},
	{"internal/wire$", "internal/wire/translate"},
	{"internal/wire/sdk", "internal/wire$"},
	{"internal/wire/client", leaves + "|internal/wire"},
	{"history", "internal/wire$"},
	{"scenarios", leaves + "|internal/wire/translate"},
	{"oracles/internal/resample", harness},
	{"oracles", data},
	{"reports", data + "|oracles"},
	{"internal/harness/modelfiles", harness + "|" + checkpointReaders},
	{"internal/harness", harness},
	{"runner", harness},
	// The engine may not use internal/wire, the harness's reader of replies, so that one mistake cannot hide on both sides.
	{"reference-engine", leaves},
	{"internal/commands", everything},
	{"internal/testing", data},
	{"specs", everything},
	{"cmd", everything},
	{"ci", everything},
}

var _ = Specify("imports run one way", func(ctx context.Context) {
	const module = "github.com/inferdiff/inferdiff/"
	within := func(pattern, path string) bool {
		return regexp.MustCompile(`^(` + pattern + `)(/|$)`).MatchString(path)
	}
	listing, err := exec.CommandContext(ctx, "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	Expect(string(listing), err).To(ContainSubstring(module + "runner "))
	var wrong []string
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], module)
		i := slices.IndexFunc(layers, func(l struct{ layer, below string }) bool { return within(l.layer, importer) })
		Expect(i).NotTo(Equal(-1), "%s is in no layer", importer)
		for _, path := range paths[1:] {
			if imported, ours := strings.CutPrefix(path, module); ours && (!within(layers[i].layer+"|"+layers[i].below, imported) || imported == sdks && !within("cmd|specs", importer)) {
				wrong = append(wrong, importer+" imports "+imported)
			}
		}
	}
	Expect(wrong).To(BeEmpty())
})
