package scenarios

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// defaultRounds is enough for a clear gap: 8 of 8 against 0 of 8.
const defaultRounds = 8

type scenarioFields struct {
	Format      int              `json:"format" range:"1,1e6"`
	Name        string           `json:"name"`
	Description string           `json:"description"`
	Soak        bool             `json:"soak"`
	Scriptable  bool             `json:"scriptable"`
	Order       string           `json:"order" oneof:"first,last"`
	Needs       string           `json:"needs" oneof:"reference"`
	Rounds      int              `json:"rounds" range:"1,1e5"`
	Independent *strictyaml.Node `json:"independent"`
	Vars        *strictyaml.Node `json:"vars"`
	Matrix      *strictyaml.Node `json:"matrix"`
	Steps       *strictyaml.Node `json:"steps"`
	Checks      *strictyaml.Node `json:"checks"`
	About       *strictyaml.Node `json:"about"`
}

// Names become part of case names, so they hold no slash and nothing that a glob would act on.
var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_.+ -]*$`)

// isValidName counts apart from the pattern, which would hold a copy of the Unicode tables for each repeat.
func isValidName(name string) bool {
	return utf8.RuneCountInString(name) <= 100 && namePattern.MatchString(name)
}

func checkName(node *strictyaml.Node, what string) error {
	if !isValidName(node.Value) {
		return node.Errorf("%s must be up to 100 letters, digits, spaces and _.+-, starting with a letter or digit", what)
	}
	return nil
}

func (l *loader) scenario(document *strictyaml.Node) (Scenario, error) {
	if err := document.CheckFormat(Format); err != nil {
		return Scenario{}, err
	}
	var fields scenarioFields
	if err := document.Decode("a scenario", &fields); err != nil {
		return Scenario{}, err
	}
	for _, key := range []string{"name", "steps"} {
		if document.Get(key) == nil {
			return Scenario{}, document.Errorf("a scenario needs %q", key)
		}
	}
	if err := checkName(document.Get("name"), "name"); err != nil {
		return Scenario{}, err
	}
	cells, err := expand(fields.Matrix, "matrix", caseLimit)
	if err != nil {
		return Scenario{}, err
	}
	if l.cases += len(cells); l.cases > caseLimit.most {
		return Scenario{}, caseLimit.exceededAt(document.Get("name"))
	}

	scenario := Scenario{
		Name:        fields.Name,
		Description: strings.TrimSpace(fields.Description),
		order:       map[string]int{"first": -1, "last": 1}[fields.Order],
	}
	l.readFormat(fields)
	for _, cell := range cells {
		if cell, err = l.withVars(cell, fields.Vars); err != nil {
			return Scenario{}, err
		}
		c := Case{Scenario: fields.Name, Name: cell.name(fields.Name), Rounds: 1, Siblings: len(cells), NeedsReference: fields.Needs != "", Soak: fields.Soak, scriptable: fields.Scriptable}
		if c.steps, err = l.steps(fields.Steps, cell); err != nil {
			return Scenario{}, err
		}
		c.order, c.MayPoison = scenario.order, fields.Order == "last" || c.stress() > 0
		if c.Independent, err = l.isIndependent(fields.Independent, cell, c.Soak); err != nil {
			return Scenario{}, err
		}
		if c.Checks, err = l.checkList(fields.Checks, cell); err != nil {
			return Scenario{}, err
		}
		if err := l.markSubject(c.Checks, fields.About, cell); err != nil {
			return Scenario{}, err
		}
		c.source = l.sourceOf(fields.Steps, cell, c.Checks)
		if c.addImpliedChecks(); c.Checks == nil {
			return Scenario{}, document.Errorf(`a scenario needs "checks", or a step with "expect"`)
		}
		if i := indexOfCheck(c.Checks, Expect); i >= 0 && !c.Asserts() {
			return Scenario{}, fields.Checks.Errorf(`the check "expect" needs a step with "expect"`)
		}
		// Without a task there are no fresh values, and another round would tell nothing new.
		if c.HasTask() {
			c.Rounds = defaultRounds
		}
		c.Rounds = cmp.Or(fields.Rounds, c.Rounds)
		scenario.Cases = append(scenario.Cases, c)
	}
	return scenario, nil
}

func expectItems(list *strictyaml.Node, what string) error {
	if err := list.Expect(strictyaml.List, what); err != nil {
		return err
	}
	if len(list.Items) == 0 {
		return list.Errorf("%s is empty", what)
	}
	return nil
}

// decodeNamed reads "name" or "name: {options}" into the struct that the registry has for the name.
func decodeNamed[T any](node *strictyaml.Node, what string, registry map[string]func() T) (string, T, error) {
	var none T
	name, options := node, (*strictyaml.Node)(nil)
	if node.Kind == strictyaml.Mapping && len(node.Pairs) == 1 {
		name, options = node.Pairs[0].Key, node.Pairs[0].Value
	}
	if len(node.Pairs) > 1 && node.Pairs[0].Value.Omitted() {
		return "", none, node.Pairs[1].Key.Errorf("indent the options of %.40q further than its name", node.Pairs[0].Key.Value)
	}
	if name.Kind != strictyaml.Text {
		return "", none, node.Errorf("a %s is written as its name, or as name: {option: value}", what)
	}
	build, known := registry[name.Value]
	if !known {
		return "", none, name.Errorf("unknown %s %.40q%s", what, name.Value,
			strictyaml.Suggest(name.Value, slices.Sorted(maps.Keys(registry))))
	}
	value := build()
	if options == nil || options.Kind == strictyaml.Null {
		return name.Value, value, nil
	}
	return name.Value, value, options.Decode("the options of "+name.Value, value)
}
