package engine

import (
	"cmp"
	"fmt"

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
}

// Faults returns the values of Options.Fault, grouped by scenario.
func Faults() []Fault {
	var list []Fault
	for _, f := range faults.List() {
		fault := Fault{Name: f.Name, Description: f.Description, Scenario: f.Scenario, Puppet: f.Needs == faults.Puppet}
		if f.Needs == faults.Compression {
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
	switch fault.Needs {
	case faults.Trees:
		o.DraftTree = cmp.Or(o.DraftTree, faultDraftTree)
		fallthrough
	case faults.Speculation:
		o.NGram = o.NGram || o.Draft == ""
	case faults.Q4Cache:
		o.KV = string(model.CacheQ4)
	case faults.Compression:
		o.CompressAbove = cmp.Or(o.CompressAbove, FaultCompressAbove)
	}
	return o, fault.Arm(cmp.Or(o.FaultRate, 1), o.FaultSeed), nil
}
