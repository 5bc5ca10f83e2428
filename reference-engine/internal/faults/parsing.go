package faults

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/internal/text/jsontree"
	"github.com/inferdiff/inferdiff/reference-engine/internal/generate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
	"github.com/inferdiff/inferdiff/reference-engine/internal/speculate"
)

// The faults in this file are those of tool parsers. It takes a puppet to say what sets them off.

// misreadValues replaces the JSON of each of a call's arguments, given the schema of that parameter.
func misreadValues(misread func(value, schema gjson.Result) string) arm {
	return stateless(func(plan *server.Plan) {
		spell := plan.SpellCall
		plan.SpellCall = func(call parse.Call) []server.ToolCall {
			parameters := gjson.Get(plan.Schemas[call.Name], "properties").Map()
			for key, value := range jsontree.Children(gjson.Parse(call.Arguments)) {
				call.Arguments = jsontree.With(call.Arguments, []string{key}, misread(value, parameters[key]))
			}
			return spell(call)
		}
	})
}

func stripSpace(value, _ gjson.Result) string {
	if value.Type != gjson.String {
		return value.Raw
	}
	return jsontree.Quote(strings.TrimSpace(value.Str))
}

func guessType(value, _ gjson.Result) string {
	if gjson.Valid(value.Str) {
		return value.Str
	}
	return value.Raw
}

func ignoreRef(value, schema gjson.Result) string {
	if schema.Get(gjson.Escape("$ref")).Exists() && value.Type != gjson.String {
		return jsontree.Quote(value.Raw)
	}
	return value.Raw
}

func throughFloat(value, _ gjson.Result) string {
	if value.Type == gjson.Number {
		return strconv.FormatFloat(value.Num, 'f', -1, 64)
	}
	return value.Raw
}

func cutNameAtHyphen(plan *server.Plan) {
	spell := plan.SpellCall
	plan.SpellCall = func(call parse.Call) []server.ToolCall {
		call.Name, _, _ = strings.Cut(call.Name, "-")
		return spell(call)
	}
}

// dropHeldText never flushes the parser, so what might have become a call is lost.
func dropHeldText(plan *server.Plan) {
	afterWrite(plan, func(_ speculate.Choice, step *generate.Step, finish *generate.Finish) {
		if *finish == generate.Stop && plan.Format.Calls {
			step.Content = ""
		}
	})
}

func dropTextBesideCalls(plan *server.Plan) {
	messages := gjson.GetBytes(plan.Chat, "messages").Raw
	for i, message := range gjson.Parse(messages).Array() {
		if message.Get("tool_calls").IsArray() {
			messages, _ = sjson.Set(messages, fmt.Sprintf("%d.content", i), "") // The path is valid.
			rerender(plan, "messages", messages)
			plan.Account = func(counts *server.Counts) { counts.Prompt = len(plan.Prompt) }
		}
	}
}
