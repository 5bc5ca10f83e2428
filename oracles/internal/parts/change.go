package parts

import (
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

// Change is how one request differs from another in what its prompt is made of. Its zero value says that nothing can be told.
type Change struct {
	// Equivalent is set if both say the same, in whatever form. Part is then the first that is in another place, if any, and Was its old path.
	Equivalent bool
	Was        string
	// Reworded is set if Part has another text, and all else is the same.
	Reworded bool
	// Words counts what is added in parts of the same Duty as Part, which has the most of it. It is 0 if anything is taken away.
	Words int
	Part  Part
}

// settings are the other fields that servers let change a prompt.
var settings = []string{"tool_choice", "response_format", "reasoning_effort", "chat_template_kwargs", "continue_final_message", "add_generation_prompt"}

// Between compares the bodies of two requests.
func Between(first, other []byte) (c Change) {
	setting := func(body []byte, key string) string { return gjson.GetBytes(body, key).String() }
	if slices.ContainsFunc(settings, func(key string) bool { return setting(first, key) != setting(other, key) }) {
		return c
	}
	before, after := Of(first), Of(other)
	said := func(list []Part) []Part {
		return slices.DeleteFunc(slices.Clone(list), func(p Part) bool { return p.Text == "" })
	}
	if slices.EqualFunc(said(before), said(after), Part.says) && tools(first) == tools(other) {
		for i, p := range slices.Backward(said(after)) {
			if was := said(before)[i]; was.Path != p.Path {
				c.Part, c.Was = p, was.Path
			}
		}
		c.Equivalent = true
		return c
	}
	c.Part, c.Words = added(before, after)
	if len(before) == len(after) {
		var differing []Part
		for i, p := range after {
			if !p.says(before[i]) {
				differing = append(differing, p)
			}
		}
		if len(differing) == 1 && differing[0].Duty != Never {
			c.Reworded, c.Part = true, differing[0]
		}
	}
	return c
}

// tools is the same for no tools, however that is said.
func tools(body []byte) (text string) {
	for _, tool := range gjson.GetBytes(body, "tools").Array() {
		text += tool.Get("@ugly").Raw
	}
	return text
}

// without leaves out what the other request has in the same place, and what is never due.
func without(list, other []Part) []Part {
	return slices.DeleteFunc(slices.Clone(list), func(p Part) bool { return p.Duty == Never || slices.Contains(other, p) })
}

// word matches what no tokenizer joins to its neighbour.
var word = regexp.MustCompile(`\pL+|\pN+`)

// added goes by the parts that are surest to be rendered, as the growth of the others would only blur theirs.
func added(before, after []Part) (longest Part, words int) {
	left := map[string]int{}
	before, after = without(before, after), without(after, before)
	for _, p := range before {
		if i := slices.IndexFunc(after, p.says); i >= 0 {
			after = slices.Delete(after, i, i+1)
		} else {
			for _, w := range word.FindAllString(p.Text, -1) {
				left[w]++
			}
		}
	}
	var totals, most [Never]int
	var longestOf [Never]Part
	for _, p := range after {
		count := 0
		for _, w := range word.FindAllString(p.Text, -1) {
			if left[w]--; left[w] < 0 {
				count++
			}
		}
		if totals[p.Duty] += count; count > most[p.Duty] {
			most[p.Duty], longestOf[p.Duty] = count, p
		}
	}
	for _, count := range left {
		if count > 0 {
			return Part{}, 0
		}
	}
	if totals[Always] > 0 {
		return longestOf[Always], totals[Always]
	}
	return longestOf[IfRendered], totals[IfRendered]
}
