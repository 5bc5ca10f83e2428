package reports

import (
	"regexp"

	"github.com/inferdiff/inferdiff/internal/system/output"
)

// Kinds tell an earlier report, by its format, from any other file.
var Kinds = map[string]output.Kind{
	"json":     {Name: "a JSON report of inferdiff", Start: regexp.MustCompile(`^\s*\{\s*"format":\s*\d+,\s*"verdict":`)},
	"junit":    {Name: "a JUnit report of inferdiff", Start: regexp.MustCompile(`^<\?xml[^>]*>\s*<testsuites name="inferdiff"`)},
	"markdown": {Name: "a Markdown report of inferdiff", Start: regexp.MustCompile(`^## \S* inferdiff: `)},
	"html":     {Name: "an HTML report of inferdiff", Start: regexp.MustCompile(`(?s)^<!doctype html>.*<title>inferdiff: `)},
}
