package scenarios_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// fuzzFile gives check each input as a file.
func fuzzFile(f *testing.F, check func(g Gomega, path string)) {
	path := filepath.Join(f.TempDir(), "f.yaml")
	f.Fuzz(func(t *testing.T, text []byte) {
		g := NewWithT(t)
		// Some file systems wait for the disk when a file is overwritten.
		g.Expect(os.RemoveAll(path)).To(Succeed())
		g.Expect(os.WriteFile(path, text, 0o600)).To(Succeed())
		check(g, path)
	})
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte(withSteps(`{name: a, request: {messages: [{role: user, content: $m.x}], seed: $n}, each: {n: 1..2}, secrets: [abcde]}`,
		`{again: a, from_reply: stop-word, hang_up: midway, calls: [{name: f, arguments: {}}]}`) + "matrix: {m: {p: {x: y}, q: {x: z}}}\n"))
	const hi = `request: {messages: [{role: user, content: "{{v}}"}]}`
	f.Add([]byte(withSteps(`{name: a, `+hi+`, say: {reasoning: r, calls: [{name: f, arguments: {a: 1.0}, after: x}, {name: g, arguments: {}}], up_to: "{{call.close}}", tokens: bytes}}`,
		`{again: a, say: Hello}`) + "vars: {v: w}\n"))
	f.Add([]byte(withSteps(`{name: a, `+hi+`, headers: {X-A: b}, capture: {id: {body: $.id}}, expect: {any_of: [{matches: a+}, {json: {$.a: {at_least: 1}}}]}}`,
		`{after: a, results: {f: 1}, user: "{{id}}"}`, `{http: {path: "/v1/{{id}}", json: {a: 1}}, expect: {status: 4xx}}`) + "vars: {v: w}\n"))
	for _, task := range scenarios.Tasks() {
		f.Add([]byte(withSteps(`{task: ` + task.Name + `, system: true, pad: {tokens: 90, in: user}, repeat: 2, chance: 0.9}`)))
	}
	fuzzFile(f, func(g Gomega, path string) {
		loaded, err := loadPaths(path)
		if err != nil {
			g.Expect(err).To(MatchError(HavePrefix(path + ":")))
			return
		}
		cases, err := scenarios.Select(loaded, nil, nil)
		g.Expect(err).NotTo(HaveOccurred())
		seen := map[string]bool{}
		for _, name := range namesOf(cases) {
			g.Expect(seen[name]).To(BeFalse(), "two cases are named %q", name)
			seen[name] = true
		}
		last := cases[len(cases)-1]
		g.Expect(scenarios.Select(loaded, []string{last.Name}, nil)).To(ContainElement(HaveField("Name", last.Name)))
		// Words that count for many tokens keep the padding short.
		count := func(text string) int { return 1000 * countWords(text) }
		for _, request := range last.Round(1, 0, count) {
			if request.Route != nil {
				continue
			}
			hasMessages := request.After != nil || gjson.GetBytes(request.Body, "messages.0.role").Exists()
			g.Expect(json.Valid(request.Body) && hasMessages).To(BeTrue(), "%s", request.Body)
			g.Expect(json.Marshal(last.Say(1, 0, request, count))).NotTo(BeEquivalentTo("{}"))
		}
		again, err := loadPaths(path)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(again[0].Cases[0].Digest()).To(Equal(cases[0].Digest()))
	})
}

func FuzzKnownFailing(f *testing.F) {
	f.Add([]byte("format: 1\nknown_failing:\n  - {case: 'a/*', oracle: no-leak, target: t, reason: r}\n"))
	f.Add([]byte("known_failing: [{case: '{a,[!b-d]?}/**\\=1', reason: r}]"))
	cases := []scenarios.Case{{Name: "a"}, {Name: "a/n=1"}, {Name: "é b/c"}}
	fuzzFile(f, func(g Gomega, path string) {
		known, err := scenarios.LoadKnownFailing(path, cases, oracles.Checks())
		if err != nil {
			g.Expect(err).To(MatchError(HavePrefix(path + ":")))
		}
		for _, entry := range known {
			g.Expect(entry.Reason).To(MatchRegexp(`^[^\n]+$`))
			g.Expect(entry.Cases).To(HaveEach(BeElementOf(namesOf(cases))))
		}
	})
}
