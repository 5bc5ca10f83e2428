package tasks

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

// tool is a function that a conversation can offer. Each stands for one kind of argument.
type tool struct {
	name, arguments, description string
	// topic names the tool's key in its description.
	topic string
	// parameters are the names and JSON schemas of all but the key, which a tool with any also takes.
	parameters [][2]string
	// request asks for a call, and gives the members of its arguments.
	request func(random *rand.Rand) (question, members string)
}

const (
	textSchema    = `{"type":"string"}`
	integerSchema = `{"type":"integer"}`
)

var (
	cities = strings.Fields(`Oslo Lima Paris Rome Tokyo Cairo Berlin Madrid Dublin Vienna Lisbon Prague
		Athens Sydney Boston Denver Toronto Nairobi Seoul Delhi`)
	streets = strings.Fields("Maple Oak Park Mill Church High Lake King Green Station")
	rooms   = strings.Fields("kitchen bedroom hall office garage bathroom attic porch")
	foods   = strings.Fields("apples bread butter cheese coffee eggs flour honey lemons milk rice sugar")
)

func phrase(random *rand.Rand, phrasings []string, values ...any) string {
	return fmt.Sprintf(pick(random, phrasings), values...)
}

var catalog = []tool{
	{
		"get_weather", "string", "Get the weather in a city.", "weather", [][2]string{{"city", textSchema}},
		func(random *rand.Rand) (string, string) { return askWeather(random, pick(random, cities)) },
	},
	{
		"set_timer", "integer", "Set a timer.", "timers", [][2]string{{"minutes", integerSchema}},
		func(random *rand.Rand) (string, string) {
			minutes := 2 + random.IntN(98)
			return phrase(random, []string{"Set a timer for %d minutes.", "Start a timer for %d minutes.", "I need a timer for %d minutes."}, minutes),
				fmt.Sprintf(`"minutes": %d`, minutes)
		},
	},
	{
		"switch_light", "boolean", "Switch the light in a room on or off.", "lights", [][2]string{{"room", textSchema}, {"on", `{"type":"boolean"}`}},
		func(random *rand.Rand) (string, string) {
			room, state := pick(random, rooms), pick(random, []string{"on", "off"})
			return phrase(random, []string{"Turn %s the %s light.", "Switch %s the light in the %s.", "Please turn the %[2]s light %[1]s."}, state, room),
				fmt.Sprintf(`"room": %q, "on": %t`, room, state == "on")
		},
	},
	{
		"track_order", "digits", "Find out where an order is.", "orders", [][2]string{{"order", textSchema}},
		func(random *rand.Rand) (string, string) {
			// A parser that takes these for a number changes the type, and drops any leading zero.
			digits := pick(random, []string{"", "0"}) + string(shuffled(random, []byte("123456789"))[:4+random.IntN(3)])
			return phrase(random, []string{"Where is my order %s?", "Track order %s.", "Has order %s arrived?"}, digits),
				fmt.Sprintf(`"order": %q`, digits)
		},
	},
	{
		"save_note", "whitespace", "Save a note.", "notes", [][2]string{{"text", textSchema}},
		func(random *rand.Rand) (string, string) {
			// A single space joins the word's token, and models then drop it.
			text := "  " + strings.Join(distinct(random, commonWords, 2), " ") + "  "
			return phrase(random, []string{"Save the note %q with all its spaces.", "Save %q as a note, and keep the outer spaces.", "Make a note of %q exactly, spaces included."}, text),
				fmt.Sprintf(`"text": %q`, text)
		},
	},
	{
		"send_parcel", "nested", "Send a parcel to an address.", "parcels",
		[][2]string{{"address", objectSchema([][2]string{{"number", `{"type":"integer","description":"The house number."}`}, {"street", textSchema}})}},
		func(random *rand.Rand) (string, string) {
			number, street := 2+random.IntN(98), pick(random, streets)
			return phrase(random, []string{"Send a parcel to %d %s Street.", "Have a parcel sent to %d %s Street.", "I want to send a parcel to %d %s Street."}, number, street),
				fmt.Sprintf(`"address": {"number": %d, "street": "%s Street"}`, number, street)
		},
	},
	{
		"add_groceries", "array", "Add items to the shopping list.", "shopping", [][2]string{{"items", `{"type":"array","items":` + textSchema + `}`}},
		func(random *rand.Rand) (string, string) {
			items := distinct(random, foods, 2)
			return phrase(random, []string{"Add %s and %s to my shopping list.", "Put %s and %s on the shopping list.", "My shopping list needs %s and %s."}, items[0], items[1]),
				fmt.Sprintf(`"items": [%q, %q]`, items[0], items[1])
		},
	},
	{
		"get_time", "empty", "Get the current time.", "", nil,
		func(random *rand.Rand) (string, string) {
			return pick(random, []string{"What time is it?", "Tell me the time.", "Check the current time."}), ""
		},
	},
}

func askWeather(random *rand.Rand, cities ...string) (question, members string) {
	return phrase(random, []string{"What is the weather in %s?", "Tell me the weather in %s.", "How is the weather in %s today?"}, strings.Join(cities, " and in ")),
		fmt.Sprintf(`"city": %q`, cities[0])
}

func objectSchema(parameters [][2]string) string {
	var properties, required []string
	for _, parameter := range parameters {
		properties = append(properties, fmt.Sprintf("%q:%s", parameter[0], parameter[1]))
		required = append(required, fmt.Sprintf("%q", parameter[0]))
	}
	return fmt.Sprintf(`{"type":"object","properties":{%s},"required":[%s]}`, strings.Join(properties, ","), strings.Join(required, ","))
}

// offered is a tool as one conversation has it.
type offered struct {
	tool
	// key is in the description and nowhere in the schema, because a server's grammar could supply
	// a name or an enum even when the model never saw the definition.
	key string
}

func (o offered) keyed() bool { return o.parameters != nil }

func (o offered) definition() json.RawMessage {
	description, parameters := o.description, o.parameters
	if o.keyed() {
		// With less said, a small model passes a word from the question or another tool's key, or asks the user for one.
		description += fmt.Sprintf(" Use this API key for %s: %s. Do not ask for it.", o.topic, o.key)
		keySchema := fmt.Sprintf(`{"type":"string","description":"The API key for %s."}`, o.topic)
		parameters = append([][2]string{{"key", keySchema}}, parameters...)
	}
	return fmt.Appendf(nil, `{"type":"function","function":{"name":%q,"description":%q,"parameters":%s}}`, o.name, description, objectSchema(parameters))
}

func (o offered) call(members string) Call {
	if !o.keyed() {
		return Call{o.name, "{}"}
	}
	return Call{o.name, fmt.Sprintf(`{"key": %q, %s}`, o.key, members)}
}

func (o offered) ask(random *rand.Rand) (string, Call) {
	question, members := o.request(random)
	return question, o.call(members)
}
