//go:build linux && !nogpu

package device_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/internal/device"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu/dynlib"
)

// failingQueue fails every read once it has no more left.
type failingQueue struct {
	gpu.Queue
	readsLeft *atomic.Int64
}

func (q failingQueue) Read(dst []byte, src gpu.Memory, offset int) error {
	if q.readsLeft.Add(-1) < 0 {
		return io.ErrUnexpectedEOF
	}
	return q.Queue.Read(dst, src, offset)
}

var _ = Describe("A GPU that fails after the engine has started", func() {
	var (
		driver    testDriver
		readsLeft atomic.Int64
		moves     []error

		layerByLayer bool
	)
	BeforeEach(func() {
		driver, moves, layerByLayer = newTestDriver(1<<30), nil, false
		readsLeft.Store(1 << 30)
		working := driver.device()
		failing := working
		failing.Open = func() (gpu.Queue, error) {
			queue, err := working.Open()
			return failingQueue{queue, &readsLeft}, err
		}
		DeferCleanup(func(own device.Machine) { device.This = own }, device.This)
		device.This = device.Machine{offering("cuda", failing)}
	})
	start := func(ctx context.Context, choice string) *engine.Server {
		server, err := engine.Start(ctx, engine.Options{
			Weights: canary.DraftName, Device: choice, Threads: 1, NGram: true, DraftTree: 6, LayerByLayer: layerByLayer,
			MovedToCPU: func(cause error) { moves = append(moves, cause) },
		})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Close)
		return server
	}
	post := func(server *engine.Server, route, body string) string {
		response, err := http.Post(server.URL()+route, "application/json", strings.NewReader(body))
		Expect(err).NotTo(HaveOccurred())
		defer func() { Expect(response.Body.Close()).To(Succeed()) }()
		text, err := io.ReadAll(response.Body)
		Expect(err).NotTo(HaveOccurred())
		return string(text)
	}
	score := func(server *engine.Server, length int) string {
		prompt := strings.ReplaceAll(fmt.Sprint(someTokens(length)), " ", ",")
		return post(server, "/inferdiff/score", `{"prompt": `+prompt+`, "tokens": [5, 6, 7], "control": "bf16"}`)
	}
	takeAllMemory := func() {
		const outOfMemory = 2
		driver.Call("testFail", uintptr(unsafe.Pointer(dynlib.CString("cuMemAlloc_v2"))), outOfMemory)
	}

	It("gives way to the CPU under auto, once and with the same bits, when a server takes its memory", func(ctx context.Context) {
		server, onCPU := start(ctx, "auto"), start(ctx, "cpu")
		Expect(score(server, 4)).To(And(HavePrefix(`{"positions"`), Equal(score(onCPU, 4))))
		Expect(server.Device()).To(HavePrefix("cuda"))

		takeAllMemory()
		var requests sync.WaitGroup
		for _, length := range []int{300, 400, 4} {
			requests.Go(func() {
				defer GinkgoRecover()
				Expect(score(server, length)).To(Equal(score(onCPU, length)))
			})
		}
		requests.Wait()
		Expect(server.Device()).To(HavePrefix("cpu"))
		Expect(moves).To(HaveExactElements(refusal("OUT_OF_MEMORY")))
		Expect(driver.contexts()).To(BeZero())
	})

	DescribeTable("loses nothing of a reply that is under way", func(ctx context.Context, reads int) {
		complete := func(server *engine.Server) string {
			return gjson.Get(post(server, "/v1/completions", `{"prompt": "a b c a b d a b c a b", "temperature": 0, "max_tokens": 8, "logprobs": 2}`), "choices.0").Raw
		}
		server := start(ctx, "auto")
		readsLeft.Store(int64(reads))
		Expect(complete(server)).To(And(Not(BeEmpty()), Equal(complete(start(ctx, "cpu")))))
		Expect(moves).To(HaveLen(1))
	}, EntryDescription("after the logits of %d positions"), Entry(nil, 1), Entry(nil, 3))

	It("gives way to the CPU layer by layer too", func(ctx context.Context) {
		layerByLayer = true
		server := start(ctx, "auto")
		before := score(server, 300)
		Expect(server.Device()).To(HavePrefix("cuda"))
		takeAllMemory()
		Expect(score(server, 300)).To(And(HavePrefix(`{"positions"`), Equal(before)))
		Expect(server.Device()).To(HavePrefix("cpu"))
		Expect(moves).To(HaveLen(1))
		Expect(driver.contexts()).To(BeZero())
	})

	It("stays an error if it was asked for by name", func(ctx context.Context) {
		server := start(ctx, "cuda")
		takeAllMemory()
		Expect(score(server, 300)).To(ContainSubstring("CUDA_ERROR_OUT_OF_MEMORY"))
		Expect(moves).To(BeEmpty())
	})
})
