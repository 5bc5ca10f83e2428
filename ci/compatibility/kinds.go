package main

import (
	"maps"
	"slices"

	"github.com/gobwas/glob"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// kind is a row of the canary's table.
type kind struct {
	name string
	// cases is nil for the row of those that no other takes.
	cases *glob.Pattern
	// api is what a server lacks if it has no such route.
	api history.Feature
}

var kinds = []kind{
	{name: "Chat: the core suite", cases: glob.MustCompile("{corrupted-weights,degeneration,eos-overrun,fidelity,greedy-determinism,tool-leakage,tool-loss}*")},
	{name: "Chat: tools, schemas", cases: glob.MustCompile("{tool-,schema,combined-}*")},
	{name: "Chat: conversations", cases: glob.MustCompile("{conversation,prompt}*")},
	{name: "Chat: sampling, logprobs", cases: glob.MustCompile("{sampler,logprobs}*")},
	{name: "Chat: lengths, caches, batches", cases: glob.MustCompile("{input-loss,length,kv-quant,cache,batch,cross-talk,poison,spec}*")},
	{name: "Chat: streams, stops, the rest"},
	{name: "Responses", cases: glob.MustCompile("{responses,*/responses}*"), api: history.FeatureOf("responses")},
	{name: "Messages", cases: glob.MustCompile("{messages,*/messages}*"), api: history.FeatureOf("messages")},
	{name: "Completions", cases: glob.MustCompile("completions*")},
	{name: "Embeddings", cases: glob.MustCompile("embeddings*")},
}

// scenariosOf gives a row to each scenario that some server ran.
func scenariosOf(servers []server) (rows []kind) {
	ran := map[string]bool{}
	for _, s := range servers {
		for _, result := range s.Results {
			ran[result.Scenario] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ran)) {
		rows = append(rows, kind{name: "`" + name + "`", cases: glob.MustCompile("{" + name + "," + name + "/*}")})
	}
	return rows
}

func (k kind) takes(kinds []kind, name string) bool {
	if k.cases == nil {
		return !slices.ContainsFunc(kinds, func(other kind) bool { return other.cases != nil && other.takes(kinds, name) })
	}
	first := slices.IndexFunc(kinds, func(other kind) bool { return other.cases != nil && other.cases.Match(name) })
	return first >= 0 && kinds[first].name == k.name
}

// cell counts a server's cases of this kind.
func (k kind) cell(kinds []kind, results []oracles.Result) string {
	var taken []oracles.Result
	for _, result := range results {
		if k.takes(kinds, result.Case) {
			result.Scenario = k.name
			taken = append(taken, result)
		}
	}
	if k.api != "" && slices.ContainsFunc(taken, func(result oracles.Result) bool { return result.Lacks == k.api }) {
		return "no such API"
	}
	if taken == nil {
		return "not run"
	}
	return tally(taken, k.name)
}
