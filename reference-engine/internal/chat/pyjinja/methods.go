package pyjinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// pythonMethods lists every method of each type, so that one which is not implemented here fails
// when called and still counts as defined. Those that change a list or a dict are left out, as
// transformers' sandbox hides them.
var pythonMethods = map[string][]string{
	"dict":  {"copy", "fromkeys", "get", "items", "keys", "values"},
	"list":  {"copy", "count", "index"},
	"tuple": {"count", "index"},
	"str": strings.Fields(`capitalize casefold center count encode endswith expandtabs find format format_map index
		isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper
		join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust rpartition
		rsplit rstrip split splitlines startswith strip swapcase title translate upper zfill`),
}

func (r *runtime) method(object Value, name string) (Value, bool) {
	if list, ok := object.(*List); ok && list.kind == "list" && (name == "append" || name == "pop") {
		return named(name, func(given arguments) Value { return r.changeList(list, given) }), true
	}
	if !slices.Contains(pythonMethods[typeOf(object)], name) {
		return nil, false
	}
	return named(name, func(given arguments) Value {
		switch {
		case is[string](object):
			return r.stringMethod(object.(string), given)
		case is[*Dict](object):
			return r.dictMethod(object, given)
		}
		return r.fail("unsupported method %s.%s", typeOf(object), name)
	}), true
}

// changeList goes beyond the sandbox for llama.cpp's Kimi templates, which keep a queue of ids in a list of their own.
func (r *runtime) changeList(list *List, given arguments) Value {
	if given.callee == "append" {
		list.Items = r.newList(list.kind, append(slices.Clip(list.Items), r.text(r.take(given, "item")[0]))...).Items
		return None
	}
	if r.integerOr(r.take(given, "index?")[0], -1) != 0 || len(list.Items) == 0 {
		return r.fail("unsupported use of list.pop, which takes only the first item of a list that has one")
	}
	first := list.Items[0]
	list.Items = list.Items[1:]
	return first
}

func (r *runtime) dictMethod(object Value, given arguments) Value {
	dict := object.(*Dict)
	var items []Value
	switch given.callee {
	case "get":
		values := r.take(given, "key default?")
		if r.contains(object, values[0]) {
			return dict.Data[values[0].(string)]
		}
		return values[1]
	case "keys":
		items = r.strings(dict.Keys).Items
	case "values":
		for _, key := range dict.Keys {
			items = append(items, dict.Data[key])
		}
	case "items":
		items = r.pairs(dict)
	default:
		return r.fail("unsupported method dict.%s", given.callee)
	}
	r.take(given, "")
	return r.newList("dict_"+given.callee, items...)
}

// pairs returns a mapping's items as tuples.
func (r *runtime) pairs(mapping Value) (pairs []Value) {
	if !isOneOf(mapping, "dict") {
		r.fail("cannot take the items of a value of type %s", typeOf(mapping))
		return nil
	}
	for _, key := range mapping.(*Dict).Keys {
		pairs = append(pairs, r.newList("tuple", key, mapping.(*Dict).Data[key]))
	}
	return pairs
}

func (r *runtime) stringMethod(text string, given arguments) Value {
	argument := func() string { return r.text(r.take(given, "text")[0]) }
	switch name := given.callee; name {
	case "strip", "lstrip", "rstrip":
		return r.strip(text, r.take(given, "chars?")[0], name != "rstrip", name != "lstrip")
	case "split", "rsplit":
		values := r.take(given, "sep? maxsplit?")
		return r.split(text, values[0], r.integerOr(values[1], -1), name == "rsplit")
	case "splitlines":
		r.take(given, "")
		return r.strings(r.splitLines(text))
	case "startswith":
		return r.hasAffix(text, r.take(given, "prefix")[0], strings.HasPrefix)
	case "endswith":
		return r.hasAffix(text, r.take(given, "suffix")[0], strings.HasSuffix)
	case "removeprefix":
		return strings.TrimPrefix(text, argument())
	case "removesuffix":
		return strings.TrimSuffix(text, argument())
	case "find":
		return characterIndex(text, strings.Index(text, argument()))
	case "rfind":
		return characterIndex(text, strings.LastIndex(text, argument()))
	case "count":
		return int64(strings.Count(text, argument()))
	case "replace":
		values := r.take(given, "old new count?")
		return r.replace(text, r.text(values[0]), r.text(values[1]), r.integerOr(values[2], -1))
	case "join":
		return r.join(r.iterate(r.take(given, "items")[0]), text, r.text)
	case "format":
		return r.format(text, given)
	case "lower", "upper", "capitalize":
		r.take(given, "")
		return r.newString(changeCase(name, text))
	case "title":
		r.take(given, "")
		return r.newString(capitalizeWords(text, func(c rune) bool {
			return unicode.In(c, unicode.Lu, unicode.Ll, unicode.Lt, unicode.Other_Lowercase, unicode.Other_Uppercase)
		}, "capitalize"))
	}
	return r.fail("unsupported method str.%s", given.callee)
}

// isSpace is Python's str.isspace, which adds the four ASCII separators to Unicode's whitespace.
func isSpace(c rune) bool { return unicode.IsSpace(c) || c >= 0x1C && c <= 0x1F }

func (r *runtime) strip(text string, characters Value, left, right bool) Value {
	unwanted := isSpace
	if characters != None {
		set := map[rune]bool{}
		for _, c := range r.text(characters) {
			set[c] = true
		}
		unwanted = func(c rune) bool { return set[c] }
	}
	if left {
		text = strings.TrimLeftFunc(text, unwanted)
	}
	if right {
		text = strings.TrimRightFunc(text, unwanted)
	}
	return text
}

func (r *runtime) split(text string, separator Value, limit int64, fromRight bool) Value {
	if fromRight {
		if separator != None {
			separator = reverse(r.text(separator))
		}
		text = reverse(text)
	}
	if separator != None && r.text(separator) == "" {
		return r.fail("cannot split on an empty separator")
	}

	var parts []string
	for more := true; more && r.listFits(len(parts)); {
		if separator == None {
			if text = strings.TrimLeftFunc(text, isSpace); text == "" {
				break
			}
		}
		part := text
		switch {
		case int64(len(parts)) == limit:
			more = false
		case separator == None:
			text = strings.TrimLeftFunc(text, func(c rune) bool { return !isSpace(c) })
			part = part[:len(part)-len(text)]
		default:
			part, text, more = strings.Cut(text, separator.(string))
		}
		if fromRight {
			part = reverse(part)
			r.allocate(len(part))
		}
		parts = append(parts, part)
	}
	if fromRight {
		slices.Reverse(parts)
	}
	return r.strings(parts)
}

func (r *runtime) splitLines(text string) []string {
	var lines []string
	for text != "" && r.listFits(len(lines)) {
		end := strings.IndexAny(text, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if end < 0 {
			return append(lines, text)
		}
		_, size := utf8.DecodeRuneInString(text[end:])
		if strings.HasPrefix(text[end:], "\r\n") {
			size = 2
		}
		lines, text = append(lines, text[:end]), text[end+size:]
	}
	return lines
}

func reverse(text string) string {
	characters := []rune(text)
	slices.Reverse(characters)
	return string(characters)
}

// hasAffix takes one string or a tuple of them.
func (r *runtime) hasAffix(text string, affixes Value, has func(text, affix string) bool) Value {
	choices := []Value{affixes}
	if isOneOf(affixes, "tuple") {
		choices = affixes.(*List).Items
	}
	return slices.ContainsFunc(choices, func(affix Value) bool { return r.step() && has(text, r.text(affix)) })
}

func characterIndex(text string, byteIndex int) Value {
	if byteIndex < 0 {
		return int64(-1)
	}
	return int64(utf8.RuneCountInString(text[:byteIndex]))
}

func (r *runtime) replace(text, old, replacement string, limit int64) Value {
	count := strings.Count(text, old)
	if limit >= 0 {
		count = int(min(int64(count), limit))
	}
	if !r.textFits(len(text) + count*(len(replacement)-len(old))) {
		return nil
	}
	return r.newString(strings.Replace(text, old, replacement, count))
}

func (r *runtime) join(items []Value, separator string, toText func(Value) string) Value {
	var out strings.Builder
	for i, item := range items {
		if !r.textFits(out.Len()) {
			break
		}
		if i > 0 {
			out.WriteString(separator)
		}
		out.WriteString(toText(item))
	}
	return r.newString(out.String())
}

// changeCase applies the string method lower, upper or capitalize.
func changeCase(method, text string) string {
	lower := cases.Lower(language.Und)
	switch method {
	case "upper":
		return cases.Upper(language.Und).String(text)
	case "capitalize":
		// The rest is lowered in context, which decides whether a sigma is final.
		_, size := utf8.DecodeRuneInString(text)
		return cases.Title(language.Und).String(text[:size]) + lower.String(text)[len(lower.String(text[:size])):]
	}
	return lower.String(text)
}

// capitalizeWords lowers each run of word characters, and changes its first as firstCase says.
func capitalizeWords(text string, inWord func(rune) bool, firstCase string) string {
	var out strings.Builder
	for text != "" {
		word := strings.TrimLeftFunc(text, func(c rune) bool { return !inWord(c) })
		out.WriteString(text[:len(text)-len(word)])
		text = strings.TrimLeftFunc(word, inWord)
		word = word[:len(word)-len(text)]
		if _, size := utf8.DecodeRuneInString(word); firstCase == "upper" {
			out.WriteString(changeCase("upper", word[:size]) + changeCase("lower", word[size:]))
		} else {
			out.WriteString(changeCase(firstCase, word))
		}
	}
	return out.String()
}
