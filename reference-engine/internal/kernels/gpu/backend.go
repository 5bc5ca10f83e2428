// Package gpu is the back end that runs on a CUDA or OpenCL device. It has the kernels, in source/, and the host code
// that both drivers share. Packages cuda and opencl each supply a Queue.
package gpu

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/dustin/go-humanize"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

type backend struct {
	device Device
	queue  Queue
	owned  map[Memory]bool
	// failure is the first operation that failed. It is final, as the cache may since hold anything.
	failure error

	caches           map[kernels.PageShape]*cache
	widened, answers Memory

	tokens, places, jobs, questions table

	indexerJobs table
	indexScores Memory
}

// New starts a back end on a device, without checking its results.
func New(device Device) (kernels.Accelerator, error) {
	queue, err := device.Open()
	if err != nil {
		return nil, fmt.Errorf("%w on %s: %w", kernels.ErrBackend, device, err)
	}
	return &backend{device: device, queue: queue, owned: map[Memory]bool{}, caches: map[kernels.PageShape]*cache{}}, nil
}

func (b *backend) Name() string { return b.device.String() }

func (b *backend) Close() {
	for memory := range b.owned {
		b.free(memory)
	}
	b.queue.Close()
	b.failure = fmt.Errorf("%w: it is closed", kernels.ErrBackend)
}

func (b *backend) CheckRoom(what string, size int64) error {
	room, err := b.queue.Room()
	if err != nil {
		return b.describe("measuring free memory", err)
	}
	if size > room {
		return fmt.Errorf("%w: %s of memory is needed for %s, but only %s is left of the %s on %s", kernels.ErrBackend,
			humanize.IBytes(uint64(size)), what, humanize.IBytes(uint64(max(room, 0))), humanize.IBytes(uint64(b.device.Memory)), b.device)
	}
	return nil
}

func (b *backend) describe(doing string, err error) error {
	return fmt.Errorf("%w on %s: %s: %w", kernels.ErrBackend, b.device, doing, err)
}

// do runs an operation, unless an earlier one has failed.
func (b *backend) do(doing string, operation func() error) {
	if b.failure != nil {
		return
	}
	if err := operation(); err != nil {
		b.failure = b.describe(doing, err)
	}
}

func (b *backend) allocate(what string, size int) (Memory, error) {
	if b.failure != nil {
		return Memory{}, b.failure
	}
	if err := b.CheckRoom(what, int64(size)); err != nil {
		return Memory{}, err
	}
	memory, err := b.queue.Allocate(size)
	if err != nil {
		return Memory{}, b.describe(fmt.Sprintf("allocating %s for %s", humanize.IBytes(uint64(size)), what), err)
	}
	b.owned[memory] = true
	return memory, nil
}

func (b *backend) free(memory Memory) {
	if b.owned[memory] {
		delete(b.owned, memory)
		b.queue.Free(memory)
	}
}

// reserve makes scratch memory at least so large. Its contents may be lost.
func (b *backend) reserve(scratch *Memory, what string, size int) error {
	if scratch.Size >= size {
		return nil
	}
	larger, err := b.allocate(what, size)
	if err == nil {
		b.free(*scratch)
		*scratch = larger
	}
	return err
}

// launch runs a kernel. A buffer, matrix or cache stands for the parameters of the kernels' macro of that kind.
func (b *backend) launch(kernel string, grid Grid, values ...any) {
	if grid.X > 0 && grid.Y > 0 {
		b.do(kernel, func() error { return b.queue.Launch(kernel, grid, pack(make([]Argument, 0, 24), values...)) })
	}
}

func pack(arguments []Argument, values ...any) []Argument {
	for _, value := range values {
		switch v := value.(type) {
		case int:
			arguments = append(arguments, Argument{uint64(uint32(v)), 4})
		case bool:
			flag := 0
			if v {
				flag = 1
			}
			arguments = pack(arguments, flag)
		case float32:
			arguments = append(arguments, Argument{uint64(math.Float32bits(v)), 4})
		case Memory:
			arguments = append(arguments, Argument{v.Handle, 8})
		case *buffer:
			arguments = pack(arguments, v.memory, v.start, v.stride)
		case *matrix:
			arguments = pack(arguments, v.memory, typeNumber(v.weightType), v.rowWords, v.outputs, v.inputs)
		case layerCache:
			arguments = pack(arguments, v.memory, v.Heads, v.SlotValues()/v.HeadSize-v.Heads, v.HeadSize)
		default:
			panic(fmt.Sprintf("a kernel cannot take a %T", value))
		}
	}
	return arguments
}

func bytesOf[T float32 | uint32](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values))
}

func divideUp(n, by int) int { return (n + by - 1) / by }

func roundUp(n, to int) int { return divideUp(n, to) * to }
