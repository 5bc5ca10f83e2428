package scenarios

import "github.com/inferdiff/inferdiff/internal/text/strictyaml"

// limit is a bound on one run's scenarios, far above real use. docs/formats.md lists them.
type limit struct {
	most int
	unit string
}

var (
	axisLimit         = limit{16, "axes"}
	caseLimit         = limit{10_000, "cases in a run"}
	stepLimit         = limit{100_000, "expanded steps in a run"}
	expansionLimit    = limit{64, "MiB of expanded scenarios"}
	roundRequestLimit = limit{10_000, "requests in a round"}
	roundSizeLimit    = limit{128, "MiB of requests in a round"}
)

func (l limit) exceededAt(node *strictyaml.Node) error {
	return node.Errorf("over the limit of %d %s", l.most, l.unit)
}

// spend counts bytes against the expansion limit, which bounds the loader's memory and time.
func (l *loader) spend(node *strictyaml.Node, bytes int) error {
	if l.bytes += bytes; l.bytes > expansionLimit.most<<20 {
		return expansionLimit.exceededAt(node)
	}
	return nil
}

// admit adds the steps made from node to the plan, unless they pass a limit.
func (l *loader) admit(p *plan, steps []step, node *strictyaml.Node) error {
	const bytesPerField, bytesPerToken = 40, 4
	for _, s := range steps {
		size := bytesPerToken * s.pad.Tokens
		for _, f := range s.fields {
			size += len(f.key) + len(f.value)
		}
		if s.raw != nil {
			size += len(s.raw.body)
		}
		l.expandedSteps, p.requests, p.bytes = l.expandedSteps+1, p.requests+s.repeat, p.bytes+s.repeat*size
		switch {
		case p.requests > roundRequestLimit.most:
			return roundRequestLimit.exceededAt(node)
		case p.bytes > roundSizeLimit.most<<20:
			return roundSizeLimit.exceededAt(node)
		case l.expandedSteps > stepLimit.most:
			return stepLimit.exceededAt(node)
		}
		// The values of fields are shared between copies of a step, but the list of them is not.
		if err := l.spend(node, bytesPerField*len(s.fields)); err != nil {
			return err
		}
	}
	p.steps = append(p.steps, steps...)
	return nil
}
