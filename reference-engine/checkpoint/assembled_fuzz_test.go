package checkpoint_test

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/text/jsontree"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// FuzzQuantized puts a value at one place of a quantized folder's settings or header. A matrix is then refused, or
// decodes to as many weights as its shape has.
func FuzzQuantized(f *testing.F) {
	formats := slices.Sorted(maps.Keys(packedFormats))
	values := []string{"0", "-1", "3", "16", "1e18", "[]", "[1,1]", "{}", "null", `"U8"`, `"F16"`, ""}
	for choice := range formats {
		f.Add(uint8(choice), uint16(choice), values[choice%len(values)])
	}
	f.Fuzz(func(t *testing.T, choice uint8, place uint16, value string) {
		if value == "" || json.Valid([]byte(value)) {
			RegisterTestingT(t)
			expectWholeMatrices(edited(packedFiles(formats[int(choice)%len(formats)]), int(place), value))
		}
	})
}

func edited(model files, place int, value string) fstest.MapFS {
	weights := model[weightsName]
	end := 8 + binary.LittleEndian.Uint64(weights)
	both := "[" + string(model["config.json"]) + "," + string(weights[8:end]) + "]"
	places := slices.DeleteFunc(jsontree.Places(both), func(p jsontree.Place) bool { return len(p.Path) == 1 })
	var parts [2]json.RawMessage
	Expect(json.Unmarshal([]byte(jsontree.With(both, places[place%len(places)].Path, value)), &parts)).To(Succeed())
	return fstest.MapFS{"config.json": {Data: parts[0]}, weightsName: {Data: append(safetensorsFile(string(parts[1]), 0), weights[end:]...)}}
}

func expectWholeMatrices(folder fstest.MapFS) {
	source, err := checkpoint.OpenFS("model", folder)
	if err == nil {
		source, err = source.Assembled()
	}
	if err != nil {
		return
	}
	for _, tensor := range source.Tensors() {
		if !tensor.IsAssembled() || tensor.Err() != nil {
			continue
		}
		Expect(tensor.Len()).To(BeNumerically("<=", 8*len(folder[weightsName].Data)), "more weights than the file has bits")
		if blocks, err := io.ReadAll(source.Reader(tensor)); err == nil {
			Expect(tensor.Type.Dequantize(make([]float32, tensor.Len()), blocks)).To(Succeed())
		}
	}
}
