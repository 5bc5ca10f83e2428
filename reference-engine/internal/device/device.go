// Package device finds the hardware that the engine can compute on, and starts a back end that can be trusted there.
package device

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu/cuda"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu/opencl"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu/probe"
)

// The choices of a device. The empty one is CPU.
const (
	Auto   = "auto"
	CPU    = "cpu"
	CUDA   = "cuda"
	OpenCL = "opencl"
)

// Driver is one way of reaching devices.
type Driver struct {
	Name string
	// Devices lists GPUs first, and of those the largest. If there are none, the error says why.
	Devices func() ([]gpu.Device, error)
}

// NewDriver loads nothing until the devices are first asked for.
func NewDriver(name string, find func() ([]gpu.Device, error)) Driver {
	return Driver{name, sync.OnceValues(func() ([]gpu.Device, error) {
		devices, err := find()
		gpuMemory := func(d gpu.Device) int64 {
			if d.IsGPU {
				return d.Memory
			}
			return -1
		}
		slices.SortStableFunc(devices, func(a, b gpu.Device) int { return cmp.Compare(gpuMemory(b), gpuMemory(a)) })
		return devices, err
	})}
}

// Machine is some drivers, the preferred one first.
type Machine []Driver

// This is the machine that the program runs on.
var This = Machine{
	NewDriver(CUDA, func() ([]gpu.Device, error) { return cuda.Devices(cuda.SystemLibrary) }),
	NewDriver(OpenCL, func() ([]gpu.Device, error) { return opencl.Devices(opencl.SystemLibrary(), gpu.Source()) }),
}

// Candidates yields the devices that a choice allows, in the order in which to try them. Auto allows only GPUs: a
// processor is faster without OpenCL. A driver with no device yields an error if it was asked for, or is unusable.
func (m Machine) Candidates(choice string) iter.Seq2[gpu.Device, error] {
	return func(yield func(gpu.Device, error) bool) {
		for _, driver := range m {
			if choice != Auto && choice != driver.Name {
				continue
			}
			devices, err := driver.Devices()
			if err != nil && (choice != Auto || errors.Is(err, gpu.ErrUnusable)) &&
				!yield(gpu.Device{}, fmt.Errorf("%w: no %s device was found: %w", kernels.ErrBackend, driver.Name, err)) {
				return
			}
			for _, d := range devices {
				// Nor does a GPU that fails give way to OpenCL on the processor, which would pass for it unnoticed.
				if allowed := d.IsGPU || choice != Auto && !devices[0].IsGPU; allowed && !yield(d, nil) {
					return
				}
			}
		}
	}
}

// Use calls start with each candidate until one does not fail with ErrBackend, and then, if the choice allows the CPU,
// with nil. It returns why any were passed over.
func (m Machine) Use(choice string, start func(open func() (kernels.Backend, error)) error) (passedOver []error, err error) {
	for d, err := range m.Candidates(choice) {
		if err == nil {
			err = start(func() (kernels.Backend, error) { return Open(d) })
		}
		if !errors.Is(err, kernels.ErrBackend) {
			return passedOver, err
		}
		passedOver = append(passedOver, err)
		if d.Release != nil { // The server under test may need all of this GPU.
			d.Release()
		}
	}
	if choice == CUDA || choice == OpenCL {
		return nil, errors.Join(passedOver...)
	}
	return passedOver, start(nil)
}

// Release gives up the context on each GPU that no model is using.
func (m Machine) Release() {
	for d := range m.Candidates(Auto) {
		if d.Release != nil {
			d.Release()
		}
	}
}

// Open starts a back end, after checking that the device reproduces the CPU's bits with every kernel. A reference that
// is silently wrong would blame the servers that it judges.
func Open(d gpu.Device) (kernels.Backend, error) {
	if err := Compare(d, probe.Quick()); err != nil {
		return nil, err
	}
	return gpu.New(d)
}

// Compare runs probes on a device and on the CPU, and returns the first difference.
func Compare(d gpu.Device, probes []probe.Probe) error {
	tested, err := gpu.New(d)
	if err != nil {
		return err
	}
	defer tested.Close()
	trusted, err := cpu.New(cpu.Options{Threads: 1})
	if err != nil {
		return err
	}
	defer trusted.Close()
	for _, p := range probes {
		if err := p.Compare(tested, trusted); err != nil {
			return err
		}
	}
	return nil
}
