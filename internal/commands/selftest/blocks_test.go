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

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/scenarios"
)

// damage fills one of a tensor's equal parts with the bits of a float32. Those of 0 also serve for float16.
type damage struct {
	tensor      string
	part, parts uint64
	value       float32
}

// blocksOf has a damage for the state, the router and each routed expert of every layer.
func blocksOf(config gjson.Result) (all []damage) {
	const forgetsAtOnce = 20 // as the log of a rate of decay
	experts := config.Get("num_experts").Uint()
	for layer := range config.Get("num_hidden_layers").Int() {
		prefix := fmt.Sprintf("model.layers.%d.", layer)
		if (layer+1)%config.Get("full_attention_interval").Int() != 0 {
			all = append(all, damage{prefix + "linear_attn.A_log", 0, 1, forgetsAtOnce})
		}
		all = append(all, damage{prefix + "mlp.gate.weight", 0, 1, 0})
		for expert := range experts {
			all = append(all, damage{prefix + "mlp.experts.down_proj", expert, experts, 0})
		}
	}
	return all
}

func (d damage) writeTo(folder string) {
	GinkgoHelper()
	const name, sizeBytes = "model.safetensors", 8
	file, err := fs.ReadFile(canary.Hybrid(), name)
	Expect(err).NotTo(HaveOccurred())
	data := sizeBytes + binary.LittleEndian.Uint64(file)
	tensor := gjson.GetBytes(file[sizeBytes:data], gjson.Escape(d.tensor))
	Expect(tensor.Get("dtype").Str).To(Or(Equal("F32"), Satisfy(func(dtype string) bool { return dtype == "F16" && d.value == 0 })), d.tensor)
	start := data + tensor.Get("data_offsets.0").Uint()
	size := (data + tensor.Get("data_offsets.1").Uint() - start) / d.parts
	for value := range slices.Chunk(file[start+d.part*size:][:size], 4) {
		binary.LittleEndian.PutUint32(value, math.Float32bits(d.value))
	}
	Expect(os.WriteFile(filepath.Join(folder, name), file, 0o600)).To(Succeed())
}

var _ = It("Damage to any one state, router or routed expert of the hybrid canary fails fidelity", Label("nightly"), func(ctx context.Context) {
	folder := GinkgoT().TempDir()
	Expect(os.CopyFS(folder, canary.Hybrid())).To(Succeed())
	config, err := fs.ReadFile(canary.Hybrid(), "config.json")
	Expect(err).NotTo(HaveOccurred())
	core, err := scenarios.Load("core", nil, oracles.Checks())
	Expect(err).NotTo(HaveOccurred())
	reference, err := startEngine(ctx, engine.Options{Weights: canary.HybridName})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(reference.Close)
	w := worker{suite: suites{all: core}, dir: GinkgoT().TempDir(), references: map[string]*engine.Server{canary.HybridName: reference}}

	blocks := blocksOf(gjson.ParseBytes(config))
	Expect(blocks).To(HaveLen(4 + 8 + 32))
	const short = "fidelity/short"
	var missed []string
	for _, block := range blocks {
		block.writeTo(folder)
		trial := Trial{Fault: engine.Fault{Name: fmt.Sprint(block.tensor, "-", block.part), Scenario: short, Hybrid: true}, Scenario: short, Level: WithReference, Seed: 1}
		Expect(withEngine(ctx, engine.Options{Weights: folder}, func(url string) error { return w.try(ctx, &trial, url) })).To(Succeed())
		GinkgoWriter.Println(trial.Fault.Name, trial.outcome(), trial.Requests, trial.Decisive.Figures["variation_ratio"])
		if !trial.AsExpected() {
			missed = append(missed, trial.Fault.Name)
		}
	}
	Expect(missed).To(BeEmpty())
})
