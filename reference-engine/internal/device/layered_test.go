//go:build linux && !nogpu

package device_test

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/device"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
)

// smallGPU keeps passes small, whose memory a stand-in is slow to clear.
type smallGPU struct{ kernels.Accelerator }

func (smallGPU) Room() int64 { return 16 << 20 }

var _ = Describe("Layer by layer on PoCL, the bits are those of the CPU in memory", func() {
	compare := func(ctx context.Context, weights string, heldBytes int64) {
		source, err := checkpoint.Open(tinymodels.Path(weights))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(source.Close)
		layered, err := model.LoadLayered(ctx, source, model.Options{HeldBytes: heldBytes, Open: func() (kernels.Backend, error) {
			backend, err := gpu.New(pocl())
			return smallGPU{backend}, err
		}})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(layered.Close)

		trusted, trunk := load(weights), someTokens(140)
		var jobs []model.Job
		got, want := make([][]uint32, 2), make([][]uint32, 2)
		for i, tokens := range [][]int32{trunk, slices.Concat(trunk[:131], someTokens(9))} {
			keepIn := func(bits *[]uint32) model.Input {
				return model.Input{Tokens: tokens, LogitsFrom: 135, Visit: func(_ int, logits []float32) {
					for _, logit := range logits {
						*bits = append(*bits, math.Float32bits(logit))
					}
				}}
			}
			jobs = append(jobs, nil)
			for _, mode := range []model.Mode{{}, {Rounding: model.BF16, Weights: model.WeightsInt8}} {
				sequence := trusted.NewSequence(mode)
				Expect(trusted.Forward(ctx, model.Feed{Sequence: sequence, Input: keepIn(&want[i])})).To(Succeed())
				sequence.Release()
				jobs[i] = append(jobs[i], model.Reading{Mode: mode, Input: keepIn(&got[i])})
			}
		}
		Expect(layered.Run(ctx, jobs, nil)).To(HaveEach(BeNil()))
		Expect(want).To(HaveEach(HaveLen(2 * 5 * 67)))
		Expect(slices.EqualFunc(got, want, slices.Equal)).To(BeTrue())
	}
	quick := []string{"qwen3-quantized/model.gguf", "qwen3_5_moe/safetensors"}
	for _, weights := range tinymodels.All() {
		var labels Labels
		if !slices.Contains(quick, weights) {
			labels = Label("nightly")
		}
		It("for "+weights, labels, func(ctx context.Context) { compare(ctx, weights, 0) })
	}
	It("when not even a matrix fits", func(ctx context.Context) { compare(ctx, "granitemoe/safetensors", 2<<10) })
})

// crowdedQueue is a GPU's on which a server has left so much room.
type crowdedQueue struct {
	gpu.Queue
	room *atomic.Int64
}

func (q crowdedQueue) Room() (int64, error) { return q.room.Load(), nil }

func crowded(d gpu.Device, name string, room int64) (gpu.Device, *atomic.Int64) {
	left, open := new(atomic.Int64), d.Open
	left.Store(room)
	d.Name, d.Open = name, func() (gpu.Queue, error) {
		queue, err := open()
		return crowdedQueue{queue, left}, err
	}
	return d, left
}

var _ = Describe("A GPU that a server has filled", func() {
	var working gpu.Device
	BeforeEach(func() {
		working = newTestDriver(1 << 30).device()
		DeferCleanup(func(own device.Machine) { device.This = own }, device.This)
	})
	start := func(ctx context.Context, options engine.Options, devices ...gpu.Device) *engine.Server {
		device.This, options.Weights, options.Threads = device.Machine{offering("cuda", devices...)}, canary.Name, 1
		server, err := engine.Start(ctx, options)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Close)
		return server
	}

	It("runs a model layer by layer only if no other GPU can hold it", func(ctx context.Context) {
		filled, _ := crowded(working, "filled", 16<<20)
		free, _ := crowded(working, "free", 1<<30)
		layered, _ := start(ctx, engine.Options{Device: "cuda"}, filled).OnlyScores()
		Expect(layered).To(BeTrue())
		name, passedOver := start(ctx, engine.Options{Device: "cuda"}, filled, free).Device()
		Expect(name).To(Equal("cuda (free)"))
		Expect(passedOver).To(HaveExactElements(MatchError(model.ErrTooLarge)))
	})

	It("refuses only the sequence that is too long, if the CPU has no room either", func(ctx context.Context) {
		filling, room := crowded(working, "filling", 1<<30)
		server := start(ctx, engine.Options{Device: "auto", LayerByLayer: true}, filling)
		room.Store(4 << 20)
		GinkgoT().Setenv("INFERDIFF_MEMORY", "1MB")
		response, err := http.Post(server.URL()+"/inferdiff/score", "application/json", strings.NewReader(`{"tokens": [1], "prompt": [1`+strings.Repeat(",1", 9000)+"]}"))
		Expect(err).NotTo(HaveOccurred())
		Expect(response).To(And(HaveHTTPStatus(http.StatusBadRequest), HaveHTTPBody(ContainSubstring("memory_exceeded"))))
	})
})

var _ = Describe("A model that does not fit the GPU", func() {
	// start returns where a model of 270 MB runs, and whether layer by layer.
	start := func(ctx context.Context, choice string) (string, bool) {
		weights := testassets.Need("models/SmolLM2-135M-Instruct")
		DeferCleanup(func(own device.Machine) { device.This = own }, device.This)
		device.This = device.Machine{offering("cuda", newTestDriver(250<<20).device())}
		server, err := engine.Start(ctx, engine.Options{Weights: weights, Device: choice, Threads: 1})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Close)
		name, _ := server.Device()
		layered, why := server.OnlyScores()
		if layered {
			Expect(why).To(refusal("is left of the 250 MiB on cuda"))
		}
		return name, layered
	}

	DescribeTable("runs", func(ctx context.Context, choice, memory, where string, layerByLayer bool) {
		GinkgoT().Setenv("INFERDIFF_MEMORY", memory)
		name, layered := start(ctx, choice)
		Expect(name).To(HavePrefix(where))
		Expect(layered).To(Equal(layerByLayer))
	},
		Entry("there layer by layer, if the GPU was asked for", "cuda", "", "cuda", true),
		Entry("whole on the CPU under auto, which then writes replies too", "auto", "", "cpu", false),
		Entry("on the GPU under auto, if it does not fit the memory either", "auto", "330MB", "cuda", true),
	)
})
