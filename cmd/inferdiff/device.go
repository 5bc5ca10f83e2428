package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	engine "github.com/inferdiff/inferdiff/reference-engine"
)

func registerDevice(flags *pflag.FlagSet, device *string) {
	flags.StringVar(device, "device", "auto", "the `hardware` for the bundled engine: cpu, cuda, opencl, or auto for a GPU if one works")
}

func checkDevice(device string) error {
	if device == "" || !engine.KnownDevice(device) {
		return badInput(fmt.Errorf("--device must be auto, cpu, cuda or opencl, not %q", device))
	}
	return nil
}

func deviceRows() [][]string {
	rows := [][]string{{"cpu", "this machine's processor"}}
	for _, d := range engine.Devices() {
		text := fmt.Sprintf("%s, with %s", d.Name, humanize.IBytes(uint64(d.Memory)))
		if d.Missing != nil {
			text = "not available: " + d.Missing.Error()
		} else if !d.IsGPU {
			text += "; not a GPU, so auto leaves it out"
		}
		rows = append(rows, []string{d.API, printable.Line(text)})
	}
	return rows
}
