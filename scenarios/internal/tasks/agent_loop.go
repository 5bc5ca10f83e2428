package tasks

import (
	"fmt"
	"strings"
)

// AgentLoop is a coding agent's conversation, of which only the prompt is of interest. It draws nothing, so that two of
// the same size differ by their Longer alone.
type AgentLoop struct {
	Turns int `json:"turns" range:"1,1000"`
	Tools int `json:"tools" range:"1,128"`
	// Longer names the place that gets another sentence.
	Longer string `json:"longer" oneof:"nothing,question,first-result,middle-call,last-result,first-tool,last-tool"`
}

const anotherSentence = " The old mill by the river was sold last year to a family from the north, who now bake bread there for the whole town."

// agentSchemas are in the styles of a hand-written tool, pydantic, zod and an MCP server. Most tools have the first.
var agentSchemas = []string{
	`{"type":"object","properties":{"path":{"type":"string","description":"Where."}},"required":["path"]}`,
	`{"$defs":{"Range":{"properties":{"start":{"title":"Start","type":"integer"},"end":{"anyOf":[{"type":"integer"},{"type":"null"}],"default":null}},` +
		`"required":["start"],"title":"Range","type":"object"}},"properties":{"path":{"title":"Path","type":"string"},` +
		`"ranges":{"items":{"$ref":"#/$defs/Range"},"type":"array"}},"required":["path"],"title":"Arguments","type":"object"}`,
	`{"type":"object","properties":{"path":{"type":"string","minLength":1},"edits":{"type":"array","items":{"type":"object","properties":` +
		`{"old":{"type":"string"},"new":{"type":"string"},"all":{"type":"boolean","default":false}},"required":["old","new"],"additionalProperties":false}}},` +
		`"required":["path"],"additionalProperties":false,"$schema":"http://json-schema.org/draft-07/schema#"}`,
	`{"type":"object","properties":{"path":{"type":"string"},"filter":{"type":"object","properties":{"state":{"type":"string","enum":["open","closed"]},` +
		`"owner":{"type":"object","properties":{"login":{"type":"string"}}}}},"page":{"type":"number","minimum":1}},"required":["path"]}`,
}

var (
	agentVerbs = strings.Fields("read write list search open close move check")
	agentNouns = strings.Fields("file folder issue page branch note table job user label tag log task link test build")
)

func agentTool(i int) (name, description string) {
	verb, noun := agentVerbs[i%len(agentVerbs)], agentNouns[i/len(agentVerbs)]
	return verb + "_" + noun, fmt.Sprintf("Use it to %s a %s.", verb, noun)
}

// Generate implements Task.
func (a *AgentLoop) Generate(Draw) Conversation {
	// more is the sentence if the i-th of n things of a kind is the place for it.
	more := func(kind string, i, n int) string {
		if at, named := map[string]int{kind: 0, "first-" + kind: 0, "middle-" + kind: n / 2, "last-" + kind: n - 1}[a.Longer]; named && at == i {
			return anotherSentence
		}
		return ""
	}
	c := Conversation{Messages: ask("Make the tests pass." + more("question", 0, 1))}
	for i := range a.Tools {
		const plainPerNested = 3
		schema := agentSchemas[0]
		if i%plainPerNested == plainPerNested-1 {
			schema = agentSchemas[1+i/plainPerNested%(len(agentSchemas)-1)]
		}
		name, description := agentTool(i)
		c.Tools = append(c.Tools, fmt.Appendf(nil, `{"type":"function","function":{"name":%q,"description":%q,"parameters":%s}}`, name, description+more("tool", i, a.Tools), schema))
	}
	for i := range a.Turns {
		name, _ := agentTool(i % a.Tools)
		id, arguments := fmt.Sprintf("call%05d", i), fmt.Sprintf(`{"path": "part %d.%s"}`, i, more("call", i, a.Turns))
		c.Messages = append(c.Messages,
			Message{Role: "assistant", ToolCalls: []EarlierCall{{ID: id, Type: "function", Function: Call{name, arguments}}}},
			Message{Role: "tool", Content: "Done." + more("result", i, a.Turns), ToolCallID: id})
	}
	return c
}
