package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/internal/faults"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
)

// What a fault sets, if it needs the feature and the options have left it off.
const (
	// FaultCompressAbove is the threshold of the compression faults.
	FaultCompressAbove = 4096
	faultDraftTree     = 16
)

// Fault is a bug of real servers that the engine can reproduce. See docs/engine.md.
type Fault struct {
	Name        string
	Description string // one line
	Scenario    string // the built-in scenario that must catch it
	// CompressAbove is the threshold of the prompt compression that the fault turns on, or 0.
	CompressAbove int
	// Puppet is set if that scenario takes a puppet for its model.
	Puppet bool
	// Hybrid is set if it takes a model with recurrent layers, experts or an MTP head. canary-hybrid has them all.
	Hybrid bool
}

// Faults returns the values of Options.Fault, grouped by scenario.
func Faults() []Fault {
	var list []Fault
	for _, f := range faults.List() {
		fault := Fault{Name: f.Name, Description: f.Description, Scenario: f.Scenario, Puppet: f.Needs.Any(faults.Puppet)}
		fault.Hybrid = f.Needs.Any(faults.Recurrence | faults.Experts | faults.Head)
		if f.Needs.Any(faults.Compression) {
			fault.CompressAbove = FaultCompressAbove
		}
		list = append(list, fault)
	}
	return list
}

// withFault turns on what the fault needs, and returns it armed. revise is nil if there is no fault.
func (o Options) withFault() (_ Options, revise func(*server.Plan), err error) {
	if o.Fault == "" {
		return o, nil, nil
	}
	fault, known := faults.Find(o.Fault)
	if !known {
		return o, nil, fmt.Errorf("there is no fault named %q", o.Fault)
	}
	switch needs := fault.Needs; {
	case needs.Any(faults.Chains):
		o.DraftTree = 0
		fallthrough
	case needs.Any(faults.Head):
		o.Draft = DraftMTP
	case needs.Any(faults.Trees):
		o.DraftTree = cmp.Or(o.DraftTree, faultDraftTree)
		fallthrough
	case needs.Any(faults.Speculation):
		o.NGram = o.NGram || o.Draft == ""
	case needs.Any(faults.Q4Cache):
		o.KV = string(model.CacheQ4)
	case needs.Any(faults.Compression):
		o.CompressAbove = cmp.Or(o.CompressAbove, FaultCompressAbove)
	}
	return o, fault.Arm(cmp.Or(o.FaultRate, 1), o.FaultSeed), nil
}

// loadFor is load, and refuses a model in which the fault would have nothing to damage.
func loadFor(ctx context.Context, options Options) (*loadedModel, error) {
	fault, _ := faults.Find(options.Fault)
	refusal := func(part string, cause error) error {
		return fmt.Errorf("the fault %s needs a model with %s, such as %s: %w", fault.Name, part, canary.HybridName, cause)
	}
	loaded, err := load(ctx, options)
	var lacks string
	switch {
	case errors.Is(err, ErrBadWeights) && fault.Needs.Any(faults.Head):
		return nil, refusal("an MTP head", err)
	case err != nil:
		return nil, err
	case fault.Needs.Any(faults.Recurrence) && !loaded.config.Info.Recurrent:
		lacks = "recurrent layers"
	case fault.Needs.Any(faults.Experts) && !loaded.config.Info.Experts:
		lacks = "experts"
	default:
		return loaded, nil
	}
	loaded.close()
	return nil, refusal(lacks, fmt.Errorf("%w: %q has none", ErrBadWeights, loaded.config.Name))
}
