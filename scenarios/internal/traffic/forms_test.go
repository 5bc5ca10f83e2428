package traffic_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/scenarios/internal/traffic"
)

const (
	hi       = `{"role":"user","content":"Hi"}`
	brief    = `{"role":"system","content":"Be brief."}`
	lookUp   = `{"type":"function","function":{"name":"look","parameters":{"type":"object"}}}`
	lookedUp = `{"role":"assistant","content":"","tool_calls":[{"id":"c","type":"function","function":{"name":"look","arguments":"{}"}}]},` +
		`{"role":"tool","tool_call_id":"c","content":"ok"}`
)

var _ = DescribeTable("a chat request is made of", func(entry, chat string) {
	bodies, _, err := requestsOf(entry, 0)
	Expect(bodies, err).To(HaveExactElements(MatchJSON(chat)))
},
	Entry("a Responses request", `{"id":7,"model":"m","instructions":"Be brief.","input":"Hi","max_output_tokens":20}`, `{"messages":[`+brief+","+hi+`],"max_tokens":20}`),
	Entry("one in a batch", `{"url":"/v1/responses","body":{"input":"Hi"}}`, `{"messages":[`+hi+`]}`),
	Entry("a Messages request, by its system", `{"system":"Be brief.","messages":[`+hi+`]}`, `{"messages":[`+brief+","+hi+`]}`),
	Entry("one by its tools", `{"messages":[`+hi+`],"tools":[{"name":"look","input_schema":{"type":"object"}}]}`, `{"messages":[`+hi+`],"tools":[`+lookUp+`]}`),
	Entry("one by its blocks", `{"messages":[`+hi+`,{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"look","input":{}}]},`+
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"ok"}]}]}`, `{"messages":[`+hi+","+lookedUp+`]}`),
	Entry("one in a batch", `{"custom_id":"a","params":{"messages":[`+hi+`],"metadata":{}}}`, `{"messages":[`+hi+`]}`),
	Entry("a chat request with fields that Messages has too", `{"messages":[`+hi+`],"thinking":{"type":"enabled"},"top_k":3}`, `{"messages":[`+hi+`],"thinking":{"type":"enabled"},"top_k":3}`),
	Entry("one with a stray system", `{"system":"x","messages":[`+hi+`],"tools":[`+lookUp+`]}`, `{"system":"x","messages":[`+hi+`],"tools":[`+lookUp+`]}`),
	Entry("a row, less its other columns", `{"prompt":"Hi","system":"Be brief.","answer":"4","url":"x/y","temperature":0}`, `{"messages":[`+brief+","+hi+`],"temperature":0}`),
	Entry("a row of messages", `{"prompt":[`+hi+`]}`, `{"messages":[`+hi+`]}`),
	Entry("an early BFCL entry", `{"question":"Hi","function":{"name":"look","parameters":{"type":"dict"}}}`, `{"messages":[`+hi+`],"tools":[`+lookUp+`]}`),
	Entry("one with no functions", `{"question":[`+hi+`],"function":[]}`, `{"messages":[`+hi+`]}`),
)

var _ = It("gives BFCL's functions legal names and JSON Schema's types, in their order", func() {
	bodies, labels, err := requestsOf(`{"id":"own_1","question":[[`+hi+`]],"function":[{"name":"geo.area.of","description":"A dict.","parameters":{"type":"dict","properties":{`+
		`"type":{"type":"String"},"corner":{"type":"tuple","items":{"type":"float"}},"any":{"type":"any","default":{"type":"dict"}},"id":{"type":"long"}}}}]}`, 0)
	Expect(bodies, err).To(HaveExactElements(`{"messages":[` + hi + `],"tools":[{"type":"function","function":{"name":"geo_area_of","description":"A dict.","parameters":{"type":"object","properties":{` +
		`"type":{"type":"string"},"corner":{"type":"array","items":{"type":"number"}},"any":{"type":"string","default":{"type":"dict"}},"id":{"type":"integer"}}}}}]}`))
	Expect(labels).To(HaveExactElements("line 1 (own_1)"))
})

var _ = It("goes on without an entry that no chat request stands for, and counts it", func() {
	file, err := traffic.Read("f.jsonl", strings.NewReader(`{"input":"Hi"}`+"\n"+`{"input":"Hi","tools":[{"type":"web_search"}]}`))
	Expect(file, err).To(And(HaveField("Count", 1), HaveField("LeftOut", 1), HaveField("FirstLeftOut", MatchError(MatchRegexp(`^f.jsonl:2: .*"web_search"`)))))
})
