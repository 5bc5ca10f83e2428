package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
)

const giga = 1e9

// machine holds the meter's trials, in operations or bytes a second.
type machine struct {
	Peak, Bandwidth, Attention []float64
	attentionTokens            int
}

// measureMachine runs a program of its own, since only the engine's packages may import its kernels.
func measureMachine(ctx context.Context, o options) (machine, error) {
	meter := exec.CommandContext(ctx, "go", "run", "./reference-engine/internal/kernels/cpu/meter",
		fmt.Sprint("-threads=", o.threads), fmt.Sprint("-trials=", o.trials), fmt.Sprint("-tokens=", o.attentionTokens),
		fmt.Sprint("-cpu-time=", o.cpuTime))
	var complaint bytes.Buffer
	meter.Stderr = &complaint
	output, err := meter.Output()
	if err != nil {
		return machine{}, fmt.Errorf("running the meter: %w\n%s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	m := machine{attentionTokens: o.attentionTokens}
	return m, json.Unmarshal(output, &m)
}

// remeasure adds trials of the limits. Those from one slow spell would flatter the engine for the whole run.
func (m *machine) remeasure(ctx context.Context, o options) error {
	o.attentionTokens = shortestMeasurement
	more, err := measureMachine(ctx, o)
	m.Peak, m.Bandwidth = append(m.Peak, more.Peak...), append(m.Bandwidth, more.Bandwidth...)
	return err
}

// The limits are the best trials, so that a disturbed one cannot flatter the engine.
func (m machine) peak() float64      { return slices.Max(m.Peak) }
func (m machine) bandwidth() float64 { return slices.Max(m.Bandwidth) }

func (m machine) attentionShare() float64 { return median(m.Attention) / m.peak() }

func (m machine) String() string {
	return fmt.Sprintf("The machine: fp32 peak %.0f GFLOP/s, memory bandwidth %.1f GB/s\n"+
		"Attention at %d tokens: %.0f GFLOP/s, %.0f%% of the peak; the target is %.0f%%",
		m.peak()/giga, m.bandwidth()/giga, m.attentionTokens, median(m.Attention)/giga, 100*m.attentionShare(), 100*attentionOfPeak)
}
