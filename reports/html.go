package reports

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // For the page's parts.
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/oracles"
)

var (
	//go:embed html/report.html
	pageTemplate string
	//go:embed html/report.css
	pageStyle string
	//go:embed html/report.js
	pageScript string
)

// These keep the page quick to open.
const (
	mostFindings = 200
	mostRequest  = 12_000
	mostRuns     = 60
)

type page struct {
	*Report
	Style                template.CSS
	Script               template.JS
	ScriptHash           string
	Tally, Changes, When string
	Seed                 uint64
	SetUp, Notes         []string
	Targets              []string
	Scenarios            []scenarioRows
	Trend                *trend
	Findings             []finding
	// Omitted counts the findings that have no room.
	Omitted int
}

type scenarioRows struct {
	Name string
	Rows []pageRow
}

type pageRow struct {
	Name  string
	Cells []pageCell
}

// pageCell has no Outcome if the case did not run there.
type pageCell struct {
	Outcome, Summary, Link string
	Change                 Change
	FirstBad               bool
}

type finding struct {
	Result
	ID                     string
	Facts, Leads, Commands []oracles.Fact
	Exhibit                *exhibit
	// Lengths is nil unless the failure depends on the length of the prompt.
	Margins, Lengths *plot
	Request          string
}

// trend has a row for each cell that ever needed attention, and a column for each run.
type trend struct {
	Runs []Run
	Rows []pageRow
}

// WriteHTML writes one page that needs no other file and no network. Its tokens and plots come from Illustrate.
func (r *Report) WriteHTML(w io.Writer) error {
	hash := sha256.Sum256([]byte(pageScript))
	p := page{
		Report: r, Style: template.CSS(pageStyle), Script: template.JS(pageScript), ScriptHash: base64.StdEncoding.EncodeToString(hash[:]),
		Tally: r.tally(r.cells()), When: Run{Started: r.run.Started}.when(), Seed: r.run.Seed, SetUp: setUp(r.run), Notes: r.notes(), Targets: r.targetNames(),
	}
	if r.run.Baseline != nil {
		p.Changes = "Against " + r.run.Baseline.Name + ": " + tallyChanges(r.cells())
	}
	links := p.addFindings()
	p.addRows(links)
	p.addTrend(links)
	parsed, err := template.New("").Funcs(template.FuncMap{"line": printable.Line, "when": Run.when}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return parsed.Execute(w, p)
}

// addFindings returns the id of each cell's first finding.
func (p *page) addFindings() map[cellKey]string {
	lengths := map[cellKey]successByLength{}
	for _, c := range p.cells() {
		scenario := cellKey{c.leader().Target, c.leader().Scenario}
		if lengths[scenario] == nil {
			lengths[scenario] = successByLength{}
		}
		for bucket, more := range c.leader().lengths {
			lengths[scenario].add(bucket, more)
		}
	}
	links, troubles := map[cellKey]string{}, p.troubles()
	p.Omitted = max(0, len(troubles)-mostFindings)
	for i, result := range troubles[:len(troubles)-p.Omitted] {
		f := result.finding(fmt.Sprintf("finding-%d", i+1), lengths[cellKey{result.Target, result.Scenario}])
		if key := (cellKey{result.Target, result.Case}); links[key] == "" {
			links[key] = f.ID
		}
		p.Findings = append(p.Findings, f)
	}
	return links
}

func (r Result) finding(id string, lengths successByLength) finding {
	f := finding{Result: r, ID: id, Leads: r.leads(), Commands: r.commands(), Exhibit: r.exhibit}
	if len(r.Evidence) > 0 {
		f.Facts = slices.Clone(r.Evidence[0].Facts)
	}
	if e := r.exhibit; e != nil {
		f.Facts = slices.DeleteFunc(f.Facts, func(fact oracles.Fact) bool {
			return slices.Contains([]string{"prompt", "tools", "reply"}, fact.Label) || e.Reply != nil && fact.Label == e.Reply.replaces ||
				fact.Label == "what is wrong" && strings.HasPrefix(r.Summary, fact.Text)
		})
		if e.Replay != nil {
			f.Margins = marginPlot(e.Replay.Tokens)
		}
		if lengths.explains(e.wrongAt) {
			f.Lengths = lengthPlot(r.Scenario, lengths)
		}
	}
	var request bytes.Buffer
	if len(r.Evidence) > 0 && json.Indent(&request, r.Evidence[0].Request, "", "  ") == nil {
		f.Request = printable.Lines(printable.Shorten(request.String(), mostRequest))
	}
	return f
}

func (p *page) addRows(links map[cellKey]string) {
	for _, row := range p.rows() {
		if last := len(p.Scenarios) - 1; last < 0 || p.Scenarios[last].Name != row.scenario {
			p.Scenarios = append(p.Scenarios, scenarioRows{Name: row.scenario})
		}
		group := &p.Scenarios[len(p.Scenarios)-1]
		group.Rows = append(group.Rows, pageRow{row.name, mapped(row.cells, func(c cell) pageCell {
			if c.results == nil {
				return pageCell{}
			}
			return pageCell{Outcome: c.outcome(), Summary: c.summary(), Link: links[c.key()], Change: c.leader().Change}
		})})
	}
}

func (p *page) addTrend(links map[cellKey]string) {
	if len(p.Runs) == 0 {
		return
	}
	p.Trend = &trend{Runs: p.Runs[max(0, len(p.Runs)-mostRuns):]}
	for _, c := range p.cells() {
		row, first := pageRow{Name: c.key().name}, c.leader().FirstBad
		if len(p.Targets) > 1 {
			row.Name += " on " + c.key().target
		}
		for _, run := range p.Trend.Runs {
			shown := pageCell{Outcome: run.outcomes[c.key()], Summary: run.describe(c.key().target), FirstBad: first != nil && first.Folder == run.Folder}
			if shown.FirstBad {
				shown.Link = links[c.key()]
			}
			row.Cells = append(row.Cells, shown)
		}
		if slices.ContainsFunc(row.Cells, func(c pageCell) bool { return needsAttention(oracles.Verdict(c.Outcome)) }) {
			p.Trend.Rows = append(p.Trend.Rows, row)
		}
	}
}
