package engine_test

import (
	"encoding/base64"
	"encoding/binary"
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
)

var _ = Specify("an embedding has length 1, and the same bits alone, in a batch, cached, as ids and in base64", func() {
	const route = "/v1/embeddings"
	server := healthy()
	inputs := []string{"Hi", long(server, 500), "Hi there", "Hi"}
	batch := ask(server, route, object{"input": inputs})
	Expect(batch.Get("data.#.index").Raw).To(Equal("[0,1,2,3]"))
	Expect(batch.Get("data.0.embedding").Raw).NotTo(Equal(batch.Get("data.2.embedding").Raw))
	var tokens int64
	for i, input := range inputs {
		want := batch.Get("data").Array()[i].Get("embedding")
		Expect(ask(healthy(), route, object{"input": input}).Get("data.0.embedding").Raw).To(Equal(want.Raw))

		ids := ask(server, "/inferdiff/tokenize", object{"text": input, "add_special": true}).Get("tokens")
		tokens += ids.Get("#").Int()
		packed, err := base64.StdEncoding.DecodeString(ask(server, route, object{"input": ids.Value(), "encoding_format": "base64"}).Get("data.0.embedding").Str)
		Expect(packed, err).To(HaveLen(4 * len(want.Array())))
		var squares float64
		want.ForEach(func(at, value gjson.Result) bool {
			squares += value.Num * value.Num
			return Expect(math.Float32frombits(binary.LittleEndian.Uint32(packed[4*at.Int():]))).To(Equal(float32(value.Num)))
		})
		Expect(squares).To(BeNumerically("~", 1, 1e-6))
	}
	Expect(batch.Get("usage.prompt_tokens").Int()).To(Equal(tokens))
})
