//go:build linux && !nogpu

package device_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu/cuda"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu/dynlib"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu/opencl"
)

var buildFolder string

func TestDevice(t *testing.T) {
	buildFolder = t.TempDir()
	RegisterFailHandler(Fail)
	RunSpecs(t, "device")
}

func first(devices []gpu.Device, err error) gpu.Device {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return devices[0]
}

func poclLibrary() string { return testassets.Need("pocl/lib/libOpenCL.so.1") }

var poclDevices = sync.OnceValues(func() ([]gpu.Device, error) { return opencl.Devices(poclLibrary(), gpu.Source()) })

// pocl is OpenCL on the CPU.
func pocl() gpu.Device {
	poclLibrary() // skips, which must not happen inside the OnceValues
	return first(poclDevices())
}

// testDriver is testdata/driver.cpp, which stands in for CUDA.
type testDriver struct {
	*dynlib.Library
	path string
}

var buildTestDriver = sync.OnceValues(func() (d testDriver, err error) {
	source := gpu.Source() + "\n#define KERNELS"
	for _, match := range regexp.MustCompile(`(?m)^KERNEL\(.*?\)\s+(\w+)\(`).FindAllStringSubmatch(source, -1) {
		source += " ENTRY(" + match[1] + ")"
	}
	if err := os.WriteFile(filepath.Join(buildFolder, "kernels.inc"), []byte(source+"\n"), 0o644); err != nil {
		return d, err
	}
	d.path = filepath.Join(buildFolder, "libcuda-test.so")
	output, err := exec.Command("c++", "-std=c++17", "-O1", "-march=native", "-ffp-contract=off", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE",
		"-shared", "-fPIC", "-fvisibility=hidden", "-I", buildFolder, "-o", d.path, "testdata/driver.cpp").CombinedOutput()
	if err != nil {
		return d, fmt.Errorf("%w: %s", err, output)
	}
	d.Library, err = dynlib.Open(d.path, "testConfigure", "testFail", "testAllocations", "testContexts")
	return d, err
})

// newTestDriver returns a healthy driver with so much memory, and checks that the spec frees all that it takes.
func newTestDriver(memory uintptr) testDriver {
	GinkgoHelper()
	poclLibrary() // Where the assets are not wanted, neither is the wait for a compiler.
	if _, err := exec.LookPath("c++"); err != nil && os.Getenv("CI") == "" {
		Skip("the test driver needs a C++ compiler")
	}
	d, err := buildTestDriver()
	Expect(err).NotTo(HaveOccurred())
	d.Call("testConfigure", memory, 12000, 75)
	DeferCleanup(func() { Expect(int32(d.Call("testAllocations"))).To(BeZero(), "allocations were not freed") })
	return d
}

func (d testDriver) contexts() int { return int(int32(d.Call("testContexts"))) }

func (d testDriver) device() gpu.Device { return first(cuda.Devices(d.path)) }
