package scenarios

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

//go:embed core/*.yaml contract/*.yaml soak/*.yaml puppet/*.yaml
var builtIn embed.FS

// suites maps a suite's name to its folders.
var suites = map[string][]string{"core": {"core"}, "contract": {"contract"}, "soak": {"soak"}, "all": {"core", "contract"}, "puppet": {"puppet"}}

// Load returns, in the order to list them, the scenarios of a built-in suite, unless that is "",
// and those in the given files and in the YAML files below the given folders. A JSON file of requests is one scenario.
func Load(suite string, paths []string, checks Checks) ([]Scenario, error) {
	if suites[suite] == nil && (suite != "" || len(paths) == 0) {
		return nil, fmt.Errorf("unknown suite %q%s", suite, strictyaml.Suggest(suite, slices.Sorted(maps.Keys(suites))))
	}
	l := &loader{checks: checks, fileOf: map[string]string{}, digests: map[*strictyaml.Node][sha256.Size]byte{}}
	for _, folder := range suites[suite] {
		files, _ := fs.Glob(builtIn, folder+"/*.yaml") // The pattern is well formed.
		l.suite = folder
		if err := l.readAll(files, builtIn.Open); err != nil {
			return nil, err
		}
	}
	l.suite = ""
	for _, path := range paths {
		files, err := filesAt(path)
		if err == nil {
			err = l.readAll(files, func(name string) (fs.File, error) { return os.Open(name) })
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(l.scenarios, func(a, b Scenario) int { return cmp.Compare(a.order, b.order) })
	return l.scenarios, nil
}

func filesAt(path string) ([]string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: no such scenario file or folder", path)
	}
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	var files []string
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if extension := strings.ToLower(filepath.Ext(name)); !hidden && !entry.IsDir() && (extension == ".yaml" || extension == ".yml") {
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s: the folder holds no .yaml or .yml file", path)
	}
	return files, err
}

// loader gathers the scenarios of one run, which share its names and its limits.
type loader struct {
	checks        Checks
	suite         string // that of the files being read
	scenarios     []Scenario
	fileOf        map[string]string
	digests       map[*strictyaml.Node][sha256.Size]byte
	cases         int
	expandedSteps int
	bytes         int
	// These are of the scenario being read.
	fillsText, hasNewKeys bool
	constants             map[string]bool
}

func (l *loader) readAll(files []string, open func(string) (fs.File, error)) error {
	for _, file := range files {
		if err := l.read(file, open); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) read(name string, open func(string) (fs.File, error)) error {
	if isTraffic, err := l.readTraffic(name, open); isTraffic {
		return err
	}
	file, err := open(name)
	if err != nil {
		return err
	}
	documents, err := strictyaml.Parse(name, file)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if len(documents) == 0 {
		return fmt.Errorf("%s: the file holds no scenario", name)
	}
	for _, document := range documents {
		scenario, err := l.scenario(document)
		if err != nil {
			return err
		}
		if other, taken := l.fileOf[scenario.Name]; taken {
			return document.Get("name").Errorf("%s already has a scenario named %q", other, scenario.Name)
		}
		l.fileOf[scenario.Name], scenario.Suite = name, l.suite
		l.scenarios = append(l.scenarios, scenario)
	}
	return nil
}
