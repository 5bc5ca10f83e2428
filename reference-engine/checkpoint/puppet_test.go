package checkpoint_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/puppet"
)

var _ = DescribeTable("A puppet is known by its hub id, with no weights fetched", func(config string, isPuppet bool) {
	hub := newMockHub(files{"config.json": []byte(config), weightsName: []byte("weights")})
	Expect(puppet.Is(repository)).To(Equal(isPuppet))
	Expect(hub.requests(weightsName)).To(BeEmpty())
},
	Entry("if it is marked", `{"inferdiff_puppet": {"version": 1}}`, true),
	Entry("and no other model is", `{"model_type": "llama"}`, false),
)
