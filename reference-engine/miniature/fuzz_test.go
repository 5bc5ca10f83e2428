package miniature

import (
	"encoding/json"
	"os"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/text/jsontree"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
)

// FuzzSettings puts a value at one place of a family's config.json. That is then refused, or shrinks to settings that
// are small and declare the same network when they are read again.
func FuzzSettings(f *testing.F) {
	var configs []string
	values := []string{"0", "-1", "1", "3", "0.5", "4096", "1e18", "[]", "[1]", "{}", "null", "true", `""`, ""}
	for choice, name := range append(tinymodels.Unusual(), "llama3/safetensors", "mistral3/safetensors", "smollm3/safetensors", "granite4/safetensors") {
		config, err := os.ReadFile(tinymodels.Path(name + "/config.json"))
		NewWithT(f).Expect(err).NotTo(HaveOccurred())
		configs = append(configs, string(config))
		f.Add(uint8(choice), uint16(choice), values[choice%len(values)])
	}
	f.Fuzz(func(t *testing.T, choice uint8, place uint16, value string) {
		if value == "" || json.Valid([]byte(value)) {
			config := configs[int(choice)%len(configs)]
			places := jsontree.Places(config)
			expectShrunk(NewWithT(t), jsontree.With(config, places[int(place)%len(places)].Path, value))
		}
	})
}

func expectShrunk(g Gomega, config string) {
	s, err := readSettings([]byte(config))
	if err != nil {
		return
	}
	network, err := s.shrink()
	if err != nil {
		return
	}
	g.Expect(weightBytes(network)).To(BeNumerically("~", maxBytes, maxBytes), "%s", config)
	for _, slot := range network.Slots {
		g.Expect(min(slot.Rows, slot.Columns)).To(BeNumerically(">", 0), "%s is empty in %s", slot.Name.HF, config)
	}
	again, err := readSettings(s.whole.json())
	g.Expect(err).NotTo(HaveOccurred(), "%s", config)
	declared, err := again.declare()
	g.Expect(err).NotTo(HaveOccurred(), "%s", config)
	g.Expect(weightBytes(declared)).To(Equal(weightBytes(network)), "%s", config)
}
