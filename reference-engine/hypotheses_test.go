package engine_test

import (
	"maps"
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

var _ = DescribeTable("Scoring under a hypothesis", func(hypothesis object, moved OmegaMatcher) {
	server := start(engine.Options{Weights: canary.Name})
	body := object{"prompt": []int{300, 400, 500, 600}, "tokens": []int{700, 800, 900}}
	own := ask(server, "/inferdiff/score", body).Get("positions.#.token.logprob").Array()
	maps.Copy(body, hypothesis)
	furthest := 0.0
	for i, logprob := range ask(server, "/inferdiff/score", body).Get("positions.#.token.logprob").Array() {
		furthest = max(furthest, math.Abs(logprob.Num-own[i].Num))
	}
	Expect(own).To(HaveLen(3))
	Expect(furthest).To(moved)
},
	Entry("scales the embedding", object{"embedding_scale": 2}, BeNumerically(">", 0.1)),
	Entry("scales what the layers add", object{"residual_scale": 2}, BeNumerically(">", 0.1)),
	Entry("scales the whole stream with both, which the norms undo", object{"embedding_scale": 2, "residual_scale": 2, "norm_epsilon": 4e-6}, BeNumerically("<", 1e-4)),
	Entry("scales the attention scores", object{"attention_scale": 2}, BeNumerically(">", 0.1)),
	Entry("has another epsilon", object{"norm_epsilon": 0.1}, BeNumerically(">", 0.1)),
	Entry("rounds the weights", object{"weights": "int4"}, BeNumerically(">", 0.01)),
)
