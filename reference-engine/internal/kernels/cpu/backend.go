// Package cpu is the back end that runs on the processor, with AVX2, AVX-512, NEON or portable Go.
//
// The operations are written once, in Go, over a few inner loops (see routines) that each instruction set supplies.
// Vector lanes always lie across independent outputs, so the width of a vector has no effect on the bits.
package cpu

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

//go:generate go run -C generate . -out ../routines_amd64.s -stubs ../routines_amd64.go -pkg cpu -neon ../routines_arm64

// instructionSetVariable names the environment variable that stands in for Options.InstructionSet.
const instructionSetVariable = "INFERDIFF_CPU"

// maxThreads bounds the scratch memory that a mistyped thread count can ask for.
const maxThreads = 1024

// Options configures New.
type Options struct {
	// Threads is the number of threads that compute; 0 means one per available core.
	Threads int
	// InstructionSet is "portable", "avx2", "avx512" or "neon". If empty, INFERDIFF_CPU decides, or else the fastest is used.
	InstructionSet string
	// SoloWork is the number of multiply-adds below which an operation stays on the calling thread.
	SoloWork int
}

// instructionSet is one implementation of the inner loops.
type instructionSet struct {
	name     string
	routines routines
}

type backend struct {
	instructionSet
	pool     *pool
	soloWork int
	memory   *allocator
	system   fs.FS        // the root folder, which tells how much memory is left
	scratch  []scratch    // one per thread
	granted  atomic.Int64 // the bytes that checkRoomOften allows without asking
}

// New starts a back end, after checking that its instruction set reproduces the portable code's bits.
func New(options Options) (kernels.Backend, error) {
	set, err := chooseInstructionSet(cmp.Or(options.InstructionSet, os.Getenv(instructionSetVariable)))
	if err != nil {
		return nil, err
	}
	if options.Threads < 0 || options.Threads > maxThreads {
		return nil, fmt.Errorf("%w: %d threads is outside the range 0 to %d", kernels.ErrBackend, options.Threads, maxThreads)
	}
	if _, err := statedLimit(); err != nil {
		return nil, err
	}
	if err := selfCheck(set); err != nil {
		return nil, err
	}
	return newBackend(set, cmp.Or(options.Threads, runtime.GOMAXPROCS(0)), options.SoloWork)
}

func newBackend(set instructionSet, threads, soloWork int) (kernels.Backend, error) {
	memory := newAllocator()
	scratch, err := newScratch(memory, threads)
	if err != nil {
		return nil, err
	}
	return &backend{
		instructionSet: set, pool: newPool(threads), soloWork: soloWork, memory: memory, system: os.DirFS("/"), scratch: scratch,
	}, nil
}

// run is pool.run for an operation of about so many multiply-adds.
func (b *backend) run(multiplyAdds, tasks int, work func(task, thread int)) {
	if multiplyAdds >= b.soloWork {
		b.pool.run(tasks, work)
		return
	}
	for task := range tasks {
		work(task, 0)
	}
}

// InstructionSets lists the instruction sets that this machine can run, slowest first.
func InstructionSets() []string {
	var names []string
	for _, set := range availableSets() {
		names = append(names, set.name)
	}
	return names
}

func availableSets() []instructionSet {
	return append([]instructionSet{{"portable", portable{}}}, vectorSets()...)
}

func chooseInstructionSet(name string) (instructionSet, error) {
	sets, names := availableSets(), InstructionSets()
	if name == "" {
		return sets[len(sets)-1], nil
	}
	if index := slices.Index(names, name); index >= 0 {
		return sets[index], nil
	}
	return instructionSet{}, fmt.Errorf("%w: instruction set %q is not available on this machine (%s may be one of: %s)",
		kernels.ErrBackend, name, instructionSetVariable, strings.Join(names, ", "))
}

func (b *backend) Name() string {
	if len(b.scratch) == 1 {
		return fmt.Sprintf("cpu (%s, 1 thread)", b.name)
	}
	return fmt.Sprintf("cpu (%s, %d threads)", b.name, len(b.scratch))
}

func (b *backend) Close() {
	b.pool.close()
	b.memory.freeAll()
}

func divideUp(n, by int) int { return (n + by - 1) / by }

func roundUp(n, to int) int { return divideUp(n, to) * to }
