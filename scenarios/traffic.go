package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/scenarios/internal/traffic"
)

// Traffic returns the number of requests in the file that the case comes from, or 0 for a scenario.
// Such a case is a soak with a round for each request.
func (c Case) Traffic() int {
	if c.traffic == nil {
		return 0
	}
	return c.traffic.Count
}

// TrafficLeftOut says which entries of the case's file are never sent, or returns "".
func (c Case) TrafficLeftOut() string {
	if c.traffic == nil || c.traffic.LeftOut == 0 {
		return ""
	}
	return fmt.Sprintf("%d of the file's %d, such as %v", c.traffic.LeftOut, c.traffic.LeftOut+c.traffic.Count, c.traffic.FirstLeftOut)
}

// TrafficRound is Round for a case with Traffic.
func (c Case) TrafficRound(seed uint64, round int) ([]Request, error) {
	request, err := c.traffic.At(random(seed, c.Name).Uint64(), round)
	return []Request{{Step: request.Label, Body: request.Body, Literal: true, Delivery: Delivery{Verbatim: true}}}, err
}

var notInNames = regexp.MustCompile(`[^\pL\pM\pN_.+ -]`)

// readTraffic reports whether the file holds requests, and not scenarios.
func (l *loader) readTraffic(path string, open func(string) (fs.File, error)) (bool, error) {
	if !slices.Contains([]string{".json", ".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(path))) {
		return false, nil
	}
	source, err := open(path)
	if err != nil {
		return true, err
	}
	file, err := traffic.Read(path, source)
	if err = cmp.Or(err, source.Close()); err != nil {
		return !errors.Is(err, traffic.ErrScenario), err
	}
	name := cmp.Or(strings.Trim(notInNames.ReplaceAllString(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), "-"), "-. "), "requests")
	if other, taken := l.fileOf[name]; taken {
		return true, fmt.Errorf("%s: %s already has a scenario named %q; rename one", path, other, name)
	}
	l.fileOf[name] = path
	l.scenarios = append(l.scenarios, Scenario{
		Name: name, Description: fmt.Sprintf("%d requests get sound replies, and call tools as the reference does.", file.Count),
		Cases: []Case{{
			Scenario: name, Name: name, Rounds: 1, Siblings: 1, Soak: true, Independent: true, traffic: file,
			Checks: []Check{{Name: "tool-agreement"}, {Name: "well-formed"}, {Name: "no-degeneration"}},
		}},
	})
	return true, nil
}
