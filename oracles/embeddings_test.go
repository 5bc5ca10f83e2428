package oracles_test

import (
	"encoding/binary"
	"math"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// posted is a raw request that got a reply.
func posted(path string, request object, response *history.Response) history.Exchange {
	return history.Exchange{Step: "step", Optional: true, Route: &history.Route{Method: "POST", Path: path}, Request: encode(request), Response: *response}
}

// followedBy judges a story after some raw exchanges.
func (s story) followedBy(check string, exchanges ...history.Exchange) oracles.Result {
	GinkgoHelper()
	s.target.Streaming = true
	c := s.record(check)
	for _, exchange := range exchanges {
		exchange.Number = len(c.Samples) + 1
		Expect(c.Add(history.Event{Exchange: &exchange})).To(Succeed())
	}
	results, _ := oracles.Judge(c, nil)
	return results[0]
}

var _ = Describe("embeddings", func() {
	type vector = []float32
	cat, dog := vector{1, 0, 0}, vector{0, 1, 0}
	// The reply lists them backwards, which is sound.
	embed := func(input any, vectors ...any) history.Exchange {
		var data []object
		for i, v := range slices.Backward(vectors) {
			data = append(data, object{"index": i, "embedding": v})
		}
		return posted("/v1/embeddings", object{"input": input}, &history.Response{Status: 200, Body: encode(object{"data": data})})
	}
	batch := func(s story, vectors ...any) oracles.Result {
		return s.followedBy("embeddings", embed("cat", cat), embed("dog", dog), embed([]string{"dog", "cat"}, vectors...))
	}
	packed := func(order binary.ByteOrder, v vector) []byte {
		data, err := binary.Append(nil, order, v)
		if err != nil {
			panic(err)
		}
		return data
	}

	DescribeTable("of a batch", func(verdict oracles.Verdict, summary string, vectors ...any) {
		Expect(batch(alone(), vectors...)).To(haveVerdict(verdict, summary))
	},
		Entry("may be rounded", oracles.Pass, "2 vectors are within 0.05", dog, vector{1, 0, 0.05}),
		Entry("may be in base64", oracles.Pass, "within 0 ", packed(binary.LittleEndian, dog), packed(binary.LittleEndian, cat)),
		Entry("are in doubt a little beyond rounding", oracles.Inconclusive, "kv_cache", dog, vector{1, 0, 0.15}),
		Entry("cannot move far", oracles.Fail, "another vector", dog, vector{1, 0, 0.25}),
		Entry("cannot be scaled", oracles.Fail, "another vector", dog, vector{2, 0, 0}),
		Entry("cannot have their bytes swapped", oracles.Fail, "another vector", dog, packed(binary.BigEndian, cat)),
		Entry("cannot be swapped", oracles.Fail, "the vector of another", cat, dog),
		Entry("cannot be too few", oracles.Fail, "1 vector for 2 inputs", dog),
		Entry("cannot be zero", oracles.Fail, "all zeros", dog, vector{0, 0, 0}),
		Entry("cannot have null", oracles.Fail, "not finite", dog, []any{1, nil, 0}),
		Entry("cannot be one for each token", oracles.Fail, "neither a list of numbers", dog, []vector{cat, cat}),
		Entry("cannot have NaN", oracles.Fail, "not finite", dog, packed(binary.LittleEndian, vector{1, float32(math.NaN()), 0})),
		Entry("cannot be longer", oracles.Fail, "has 4 values", vector{0, 1, 0, 0}, vector{1, 0, 0, 0}),
	)

	It("allows more for a 4-bit cache, and not for a finer one", func() {
		for cache, verdict := range map[string]oracles.Verdict{"q4_0": oracles.Pass, "f16": oracles.Fail} {
			declared := alone().on(func(t *history.Target) { t.Declared.KVCache = cache })
			Expect(batch(declared, dog, vector{1, 0, 0.25})).To(HaveField("Verdict", verdict))
		}
	})

	It("fails one vector for every input, and passes nothing that it could not compare", func() {
		Expect(alone().followedBy("embeddings", embed("cat", cat), embed("dog", cat), embed("cat", cat))).To(haveVerdict(oracles.Fail, "all get the same"))
		Expect(alone().followedBy("embeddings", embed("cat", cat), embed("dog", dog))).To(HaveField("Verdict", oracles.Inconclusive))
		absent := posted("/v1/embeddings", object{"input": "cat"}, &history.Response{Status: 404})
		Expect(alone().followedBy("embeddings", absent)).To(HaveField("Verdict", oracles.Skipped))
	})
})
