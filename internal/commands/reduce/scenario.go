package reduce

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/scenarios"
)

const scenarioName = "reduced"

// literalFormat is the one in which no text holds a variable.
const literalFormat = 1

type scenarioFile struct {
	Format      int          `yaml:"format"`
	Name        string       `yaml:"name"`
	Description *yaml.Node   `yaml:"description"`
	Rounds      int          `yaml:"rounds,omitempty"`
	Steps       []step       `yaml:"steps"`
	Checks      []*yaml.Node `yaml:"checks"`
}

type step struct {
	Name       string            `yaml:"name,omitempty"`
	Each       map[string]string `yaml:"each,omitempty,flow"`
	Task       string            `yaml:"task,omitempty"`
	System     bool              `yaml:"system,omitempty"`
	Pad        map[string]int    `yaml:"pad,omitempty,flow"`
	API        string            `yaml:"api,omitempty"`
	After      string            `yaml:"after,omitempty"`
	FromReply  string            `yaml:"from_reply,omitempty"`
	Results    *yaml.Node        `yaml:"results,omitempty"`
	User       *yaml.Node        `yaml:"user,omitempty"`
	Request    *yaml.Node        `yaml:"request,omitempty"`
	HTTP       *yaml.Node        `yaml:"http,omitempty"`
	Headers    *yaml.Node        `yaml:"headers,omitempty"`
	Expect     *yaml.Node        `yaml:"expect,omitempty"`
	Say        *yaml.Node        `yaml:"say,omitempty"`
	Answer     *yaml.Node        `yaml:"answer,omitempty"`
	Exact      bool              `yaml:"exact,omitempty"`
	Calls      *yaml.Node        `yaml:"calls,omitempty"`
	Secrets    *yaml.Node        `yaml:"secrets,omitempty"`
	Logprobs   bool              `yaml:"logprobs,omitempty"`
	Sentinel   bool              `yaml:"sentinel,omitempty"`
	Optional   bool              `yaml:"optional,omitempty"`
	Invalid    string            `yaml:"invalid,omitempty"`
	Verbatim   bool              `yaml:"verbatim,omitempty"`
	Concurrent bool              `yaml:"concurrent,omitempty"`
	Flush      bool              `yaml:"flush,omitempty"`
	HangUp     string            `yaml:"hang_up,omitempty"`
}

// scenario writes a script as an ordinary scenario file with one check. If fresh is above 0,
// so many new prompts follow it, for as many rounds as the check asks for.
func (s script) scenario(description string, check history.Check, fresh int) ([]byte, error) {
	file := scenarioFile{Format: literalFormat, Name: scenarioName, Description: text(description)}
	for i, e := range s {
		if e.unheld {
			// That no call is due stays, or a reply without one would leave a check of calls untried.
			if e.Answer = ""; len(e.Calls) > 0 {
				e.Calls = nil
			}
		}
		next := step{
			Request: nodeOf(gjson.ParseBytes(e.Request)), Exact: e.Exact && e.Answer != "", Logprobs: gjson.GetBytes(e.Request, "logprobs").Bool(),
			API: e.api, Sentinel: e.Sentinel, Optional: e.Optional, Verbatim: e.Verbatim, Concurrent: s.overlaps(i), Flush: e.Flush != "",
		}
		next.addOwnTest(e.Exchange, check)
		s.link(i, &next, file.Steps)
		if e.say != "" {
			next.Say = nodeOf(gjson.Parse(e.say))
		}
		if e.Answer != "" {
			next.Answer = text(e.Answer)
		}
		if e.Calls != nil {
			var calls []string
			for _, call := range e.Calls {
				name, _ := json.Marshal(call.Name) // Strings always encode.
				calls = append(calls, `{"name":`+string(name)+`,"arguments":`+call.Arguments+`}`)
			}
			next.Calls = nodeOf(gjson.Parse("[" + strings.Join(calls, ",") + "]"))
		}
		if len(e.Secrets) > 0 && check.Name == "no-cross-talk" {
			secrets, _ := json.Marshal(e.Secrets)
			next.Secrets = nodeOf(gjson.ParseBytes(secrets))
		}
		if e.HangUp {
			next.HangUp = string(map[bool]scenarios.HangUp{true: scenarios.HangUpMidway, false: scenarios.HangUpEarly}[gjson.GetBytes(e.Request, "stream").Bool()])
		}
		file.Steps = append(file.Steps, next)
	}
	if fresh > 0 && s[len(s)-1].Route == nil {
		const rounds = 16
		file.Rounds, file.Steps = rounds, append(file.Steps, s.freshStep(fresh))
	}
	named := &yaml.Node{Kind: yaml.ScalarNode, Value: check.Name}
	if options := gjson.ParseBytes(check.Options); len(options.Map()) > 0 {
		named = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{named, nodeOf(options)}}
	}
	file.Checks = []*yaml.Node{named}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(file)
	return out.Bytes(), err
}

// freshStep draws prompts of about the length that the script's last has, and sends them with its settings.
func (s script) freshStep(count int) step {
	last := s[len(s)-1]
	asked := history.ReadRequest(last.Request)
	fresh := step{
		Name: "enough to pass", Each: map[string]string{"prompt": fmt.Sprintf("1..%d", count)}, Task: "prose", System: asked.Messages[0].Role == "system",
		Request:  nodeOf(gjson.ParseBytes(without(withoutSetting(last.Request, "tools"), "messages"))),
		Logprobs: gjson.GetBytes(last.Request, "logprobs").Bool(), API: last.api, Verbatim: last.Verbatim, Concurrent: s.overlaps(len(s) - 1),
	}
	const bytesPerToken, unpadded = 4, 100
	if tokens := min(last.PaddedTo, len(asked.Text())/bytesPerToken); tokens > unpadded {
		fresh.Pad = map[string]int{"tokens": tokens}
	}
	return fresh
}

// overlaps reports whether a request is sent together with one beside it.
func (s script) overlaps(i int) bool {
	return s[i].Concurrent > 0 && (i > 0 && s[i-1].Concurrent > 0 || i+1 < len(s) && s[i+1].Concurrent > 0)
}

// text is always quoted, so that it is never read as a number or a variable.
func text(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: strings.ToValidUTF8(value, "\uFFFD")}
}

var plainKey = regexp.MustCompile(`^[a-z][a-z_]+$`)

// nodeOf keeps the order of keys and the spelling of numbers, which a server's prompt may depend on.
func nodeOf(value gjson.Result) *yaml.Node {
	switch {
	case value.Type == gjson.String:
		return text(value.Str)
	case value.Type != gjson.JSON:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.Raw}
	}
	node := &yaml.Node{Kind: yaml.SequenceNode}
	value.ForEach(func(key, item gjson.Result) bool {
		if value.IsObject() {
			name := text(key.Str)
			if plainKey.MatchString(key.Str) && !slices.Contains([]string{"true", "false", "null"}, key.Str) {
				name.Style = 0
			}
			node.Content = append(node.Content, name)
		}
		node.Content = append(node.Content, nodeOf(item))
		return true
	})
	if value.IsObject() {
		node.Kind = yaml.MappingNode
	}
	const widestInline = 100
	if len(value.Raw) <= widestInline {
		node.Style = yaml.FlowStyle
	}
	return node
}
