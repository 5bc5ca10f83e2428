// Package config reads inferdiff.yaml, which names targets. It starts nothing. docs/servers.md
// describes the format.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

const (
	// Format is the version of the file's format.
	Format = 1
	// Name is the file that is looked for in the current folder.
	Name = "inferdiff.yaml"
	// Engine is the target that needs no file: the bundled engine.
	Engine = "engine"
)

// File is a loaded file.
type File struct {
	// Path is "" if there is no file.
	Path    string
	Targets []*Target
}

// Load reads the file at path or, if path is "", the one in the current folder, which need not exist.
func Load(path string) (*File, error) {
	if path == "" {
		var err error
		if path, err = find(); err != nil {
			return nil, err
		} else if path == "" {
			return &File{}, nil
		}
	}
	source, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: no such configuration file", path)
	} else if err != nil {
		return nil, err
	}
	documents, err := strictyaml.ParsePrivate(path, source)
	if err := errors.Join(err, source.Close()); err != nil {
		return nil, err
	}
	file := &File{Path: path}
	for _, document := range documents {
		if err := file.add(document); err != nil {
			return nil, err
		}
	}
	file.hideKeys()
	return file, nil
}

// hideKeys keeps every target's key out of every log, since a server inherits them all.
func (f *File) hideKeys() {
	for _, target := range f.Targets {
		for _, other := range f.Targets {
			if target.Launch != nil && other.KeyVariable != secret.TargetKey && other.KeyVariable != secret.ReferenceKey {
				target.Launch.Hidden = append(target.Launch.Hidden, other.KeyVariable)
			}
		}
	}
}

func find() (string, error) {
	entries, err := os.ReadDir(".")
	var found []string
	for _, entry := range entries {
		if name := entry.Name(); strings.EqualFold(name, Name) || strings.EqualFold(name, "inferdiff.yml") {
			found = append(found, name)
		}
	}
	if len(found) > 1 {
		return "", fmt.Errorf("this folder has both %s and %s; remove one, or choose with --config", found[0], found[1])
	}
	return strings.Join(found, ""), err
}

type fileFields struct {
	Format  int              `json:"format" range:"1,1e6"`
	Targets *strictyaml.Node `json:"targets"`
}

func (f *File) add(document *strictyaml.Node) error {
	var fields fileFields
	if err := document.CheckFormat(Format); err != nil {
		return err
	}
	if err := document.Decode("the configuration", &fields); err != nil {
		return err
	}
	pairs, err := pairsOf(fields.Targets, "targets")
	if err != nil {
		return err
	}
	for _, pair := range pairs {
		name, err := pair.Key.Word("a target's name")
		switch {
		case err != nil:
			return err
		case name == Engine:
			return pair.Key.Errorf("%q is the bundled engine; choose another name", name)
		case !CouldBeName(name):
			return pair.Key.Errorf("a target's name must be up to 60 letters, digits and _.+-, starting with a letter or digit")
		case f.get(name) != nil:
			return pair.Key.Errorf("there is already a target named %q", name)
		}
		target, err := f.decodeTarget(name, pair.Value)
		if err != nil {
			return err
		}
		f.Targets = append(f.Targets, target)
	}
	return nil
}

// pairsOf reads a mapping that may be absent, or have all its entries commented out.
func pairsOf(node *strictyaml.Node, what string) ([]strictyaml.Pair, error) {
	if node == nil || node.Kind == strictyaml.Null {
		return nil, nil
	}
	return node.Pairs, node.Expect(strictyaml.Mapping, what)
}

// Names become file names, and hold nothing that marks a URL.
var validName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_.+-]*$`)

// CouldBeName reports whether a word on the command line might name a target. Any other is a URL.
func CouldBeName(word string) bool {
	return utf8.RuneCountInString(word) <= 60 && validName.MatchString(word)
}

func (f *File) get(name string) *Target {
	if i := slices.IndexFunc(f.Targets, func(t *Target) bool { return t.Name == name }); i >= 0 {
		return f.Targets[i]
	}
	return nil
}

// Lookup returns the target of that name, or nil if the word is a host's name instead.
func (f *File) Lookup(word string) (*Target, error) {
	if target := f.get(word); target != nil {
		return target, nil
	}
	names := []string{Engine}
	for _, target := range f.Targets {
		names = append(names, target.Name)
	}
	nearest := strictyaml.Nearest(word, names)
	switch {
	case word == "localhost" || strings.Contains(word, ".") && nearest == "":
		return nil, nil
	case f.Path == "" && nearest == "":
		return nil, fmt.Errorf("unknown target %q: this folder has no %s; for a server, write its URL, such as http://127.0.0.1:8080", word, Name)
	}
	return nil, fmt.Errorf("unknown target %q%s (a server's URL needs a scheme or a port)", word, strictyaml.Suggest(word, names))
}
