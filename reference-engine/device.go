package engine

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/device"
)

// KnownDevice reports whether Options.Device may have the given value.
func KnownDevice(name string) bool {
	return slices.Contains([]string{"", device.Auto, device.CPU, device.CUDA, device.OpenCL}, name)
}

// Device is something that CUDA or OpenCL offers, or the reason why one of them offers nothing.
type Device struct {
	API     string // the value of Options.Device that allows it
	Name    string
	Memory  int64
	IsGPU   bool
	Missing error
}

// Devices asks the drivers what they offer, without checking it.
func Devices() []Device {
	var all []Device
	for _, driver := range device.This {
		found, err := driver.Devices()
		if err != nil {
			all = append(all, Device{API: driver.Name, Missing: err})
		}
		for _, d := range found {
			all = append(all, Device{API: d.API, Name: d.Name, Memory: d.Memory, IsGPU: d.IsGPU})
		}
	}
	return all
}

// Device describes what the model runs on, such as "cuda (NVIDIA H100)", and says why any GPU was passed over.
func (s *Server) Device() (name string, passedOver []error) {
	return s.loaded.network().Backend(), s.loaded.passedOver
}

// OnlyScores reports whether the model runs layer by layer. why is nil if the options asked for that.
func (s *Server) OnlyScores() (_ bool, why error) { return s.loaded.layered != nil, s.loaded.tooLarge }
