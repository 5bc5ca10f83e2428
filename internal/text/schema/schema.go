// Package schema makes JSON Schemas of the structs that strictyaml decodes into, so that editors and the loader cannot disagree on a key.
package schema

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
)

// Object is a JSON Schema.
type Object = map[string]any

// Of describes a struct by its tags. details has, for each key, a description or an Object to lay over what the tags say.
func Of(fields any, details map[string]any, required ...string) Object {
	properties := Object{}
	for _, field := range reflect.VisibleFields(reflect.Indirect(reflect.ValueOf(fields)).Type()) {
		key := field.Tag.Get("json")
		if key == "" {
			continue
		}
		property := ofField(field)
		switch detail := details[key].(type) {
		case string:
			property["description"] = detail
		case Object:
			maps.Copy(property, detail)
		}
		properties[key] = property
	}
	described := Object{"type": "object", "properties": properties, "additionalProperties": false}
	if required != nil {
		described["required"] = required
	}
	return described
}

func ofField(field reflect.StructField) Object {
	property := Object{}
	switch field.Type.Kind() {
	case reflect.Bool:
		property["type"] = "boolean"
	case reflect.Int:
		property["type"] = "integer"
	case reflect.Float64:
		property["type"] = "number"
	case reflect.String:
		property["type"] = []string{"string", "number", "boolean"} // YAML needs no quotes around a word such as 4.
	}
	var low, high float64
	if _, err := fmt.Sscanf(field.Tag.Get("range"), "%g,%g", &low, &high); err == nil {
		property["minimum"], property["maximum"] = low, high
	}
	if choices := field.Tag.Get("oneof"); choices != "" {
		property["enum"] = strings.Split(choices, ",")
	}
	return property
}

// Said returns a schema with a description.
func Said(description string, of Object) Object {
	described := maps.Clone(of)
	described["description"] = description
	return described
}

// Document makes a schema a file of its own.
func Document(title string, of Object) Object {
	document := maps.Clone(of)
	document["$schema"], document["title"] = "http://json-schema.org/draft-07/schema#", title
	return document
}
