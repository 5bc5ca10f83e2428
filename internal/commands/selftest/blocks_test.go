package selftest

import (
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/scenarios"
)

// damage fills one of the equal parts of a tensor, in every layer that has it, with the bits of a float32. Those of 0
// also serve for float16.
type damage struct {
	tensor      string
	part, parts uint64
	value       float32
}

func (d damage) writeTo(folder string) {
	GinkgoHelper()
	const name, sizeBytes = "model.safetensors", 8
	file, err := fs.ReadFile(canary.Hybrid(), name)
	Expect(err).NotTo(HaveOccurred())
	data := sizeBytes + binary.LittleEndian.Uint64(file)
	for name, tensor := range gjson.ParseBytes(file[sizeBytes:data]).Map() {
		if !strings.HasSuffix(name, d.tensor) {
			continue
		}
		Expect(tensor.Get("dtype").Str == "F32" || d.value == 0).To(BeTrue(), name)
		start := data + tensor.Get("data_offsets.0").Uint()
		size := (data + tensor.Get("data_offsets.1").Uint() - start) / d.parts
		for value := range slices.Chunk(file[start+d.part*size:][:size], 4) {
			binary.LittleEndian.PutUint32(value, math.Float32bits(d.value))
		}
	}
	Expect(os.WriteFile(filepath.Join(folder, name), file, 0o600)).To(Succeed())
}

var _ = DescribeTable("The hybrid canary fails fidelity without", Label("nightly"), func(ctx context.Context, block damage) {
	folder := GinkgoT().TempDir()
	Expect(os.CopyFS(folder, canary.Hybrid())).To(Succeed())
	block.writeTo(folder)
	core, err := scenarios.Load("core", nil, oracles.Checks())
	Expect(err).NotTo(HaveOccurred())
	reference, err := startEngine(ctx, engine.Options{Weights: canary.HybridName})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(reference.Close)
	w := worker{suite: suites{all: core}, dir: GinkgoT().TempDir(), references: map[string]*engine.Server{canary.HybridName: reference}}

	const short = "fidelity/short"
	trial := Trial{Fault: engine.Fault{Name: "damage", Scenario: short, Hybrid: true}, Scenario: short, Level: WithReference, Seed: 1}
	Expect(withEngine(ctx, engine.Options{Weights: folder}, func(url string) error { return w.try(ctx, &trial, url) })).To(Succeed())
	// A gross loss can garble the first reply, and so end the case before the check of that name has its prompts.
	Expect(trial.Verdict).To(Equal(oracles.Fail), "%s", trial.Decisive.Summary)
},
	blocks(),
)

// blocks lists each layer's state and router, and each routed expert in all layers.
func blocks() (entries []TableEntry) {
	const layers, experts = 8, 4
	for layer := range layers {
		prefix := fmt.Sprintf("model.layers.%d.", layer)
		if layer%2 == 0 {
			// As the log of a rate of decay, this leaves nothing of one token for the next.
			entries = append(entries, Entry(fmt.Sprint("the recurrent state of layer ", layer), damage{prefix + "linear_attn.A_log", 0, 1, 20}))
		}
		entries = append(entries, Entry(fmt.Sprint("the router of layer ", layer), damage{prefix + "mlp.gate.weight", 0, 1, 0}))
	}
	for expert := range uint64(experts) {
		entries = append(entries, Entry(fmt.Sprint("expert ", expert), damage{"mlp.experts.down_proj", expert, experts, 0}))
	}
	return entries
}
