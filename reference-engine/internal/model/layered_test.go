package model_test

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
)

// cramped is the CPU with so much room. It counts the weights that it loads and holds, and the tokens that it embeds.
type cramped struct {
	kernels.Backend
	room                           int64
	loaded, held, mostHeld, tokens int
	shortages                      int // how many times it will have no page
}

type countedMatrix struct {
	kernels.Matrix
	owner *cramped
	bytes int
}

func (m countedMatrix) Free() {
	m.owner.held -= m.bytes
	m.Matrix.Free()
}

func (c *cramped) Room() int64 { return c.room }

func (c *cramped) NewPage(shape kernels.PageShape) (kernels.Page, error) {
	if c.shortages--; c.shortages >= 0 {
		return nil, kernels.ErrBackend
	}
	return c.Backend.NewPage(shape)
}

func (c *cramped) NewMatrix(source kernels.MatrixSource) (kernels.Matrix, error) {
	matrix, err := c.Backend.NewMatrix(source)
	size := source.Type.Bytes(source.Rows * source.Columns)
	if err == nil {
		c.loaded, c.held, c.mostHeld = c.loaded+size, c.held+size, max(c.mostHeld, c.held+size)
	}
	return countedMatrix{matrix, c, size}, err
}

func (c *cramped) Linear(out, in kernels.Buffer, weights kernels.Matrix, bias kernels.Buffer) {
	c.Backend.Linear(out, in, weights.(countedMatrix).Matrix, bias)
}

func (c *cramped) Embed(out kernels.Buffer, table kernels.Matrix, tokens []int32) {
	c.tokens, c.loaded = c.tokens+len(tokens), c.loaded-table.(countedMatrix).bytes
	c.Backend.Embed(out, table.(countedMatrix).Matrix, tokens)
}

func tryLoadLayered(path string, room, heldBytes int64) (*model.Layered, *cramped, error) {
	GinkgoHelper()
	source, err := checkpoint.Open(path)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(source.Close)
	backend := &cramped{room: room}
	l, err := model.LoadLayered(context.Background(), source, model.Options{HeldBytes: heldBytes, Open: func() (_ kernels.Backend, err error) {
		backend.Backend, err = cpu.New(cpu.Options{Threads: 1})
		return backend, err
	}})
	if err == nil {
		DeferCleanup(l.Close)
	}
	return l, backend, err
}

const ample = 64 << 20

func loadLayered(weights string, heldBytes int64) (*model.Layered, *cramped) {
	GinkgoHelper()
	l, backend, err := tryLoadLayered(tinymodels.Path(weights), ample, heldBytes)
	Expect(err).NotTo(HaveOccurred())
	return l, backend
}

// text is a sequence, whose last few logits are wanted.
type text struct {
	tokens []int32
	wanted int
}

// branching has prefixes in common: within a page and past one, of a sequence and of its branch, and a whole sequence.
func branching() []text {
	branch := func(trunk []int32, at, more int, mark int32) []int32 {
		return slices.Concat(trunk[:at], []int32{(trunk[at] + mark) % 67}, someTokens(more))
	}
	trunk := someTokens(210)
	late := branch(trunk, 150, 20, 1)
	return []text{{trunk, 30}, {late, 5}, {branch(late, 160, 3, 2), 2}, {branch(trunk, 40, 9, 3), 4}, {trunk, 1}, {trunk[:140], 3}, {[]int32{66}, 1}}
}

// jobsFor returns a job for each text, which leaves its logits in each mode in the result.
func jobsFor(texts []text, modes ...model.Mode) (jobs []model.Job, logits [][][]float32) {
	logits = make([][][]float32, len(texts))
	for i, t := range texts {
		var job model.Job
		for _, mode := range modes {
			first := len(t.tokens) - t.wanted
			job = append(job, model.Reading{Mode: mode, Input: model.Input{Tokens: t.tokens, LogitsFrom: first, Visit: func(index int, row []float32) {
				Expect(index).To(Equal(first + len(logits[i])%t.wanted))
				logits[i] = append(logits[i], slices.Clone(row))
			}}})
		}
		jobs = append(jobs, job)
	}
	return jobs, logits
}

func swept(l *model.Layered, texts []text, modes ...model.Mode) [][]float32 {
	GinkgoHelper()
	jobs, logits := jobsFor(texts, modes...)
	Expect(l.Run(context.Background(), jobs, nil)).To(HaveEach(BeNil()))
	return slices.Concat(logits...)
}

func inMemory(weights string, texts []text, modes ...model.Mode) (logits [][]float32) {
	m := load(tinymodels.Path(weights), model.Options{Threads: 1})
	for _, t := range texts {
		for _, mode := range modes {
			sequence := m.NewSequence(mode)
			logits = append(logits, extend(m, sequence, t.tokens, len(t.tokens)-t.wanted)...)
			sequence.Release()
		}
	}
	return logits
}

var _ = Describe("Layer by layer", func() {
	const fewWeights = 4 << 10
	exact, control := model.Mode{}, model.Mode{Rounding: model.BF16}

	for _, weights := range tinymodels.All() {
		var labels Labels
		if !slices.Contains(tinymodels.Unusual(), weights) && !strings.HasPrefix(weights, "qwen") {
			labels = Label("nightly")
		}
		It("gives the bits that "+weights+" has in memory, whether or not a layer fits", labels, func() {
			modes := []model.Mode{exact, {Rounding: model.BF16, Weights: model.WeightsInt4}}
			want := inMemory(weights, branching(), modes...)
			for _, heldBytes := range []int64{0, fewWeights} {
				l, backend := loadLayered(weights, heldBytes)
				expectSameBits(swept(l, branching(), modes...), want)
				Expect(backend.held).To(BeZero())
			}
		})
	}

	It("keeps apart any number of modes", func() {
		const weights = "qwen3-quantized/model.gguf"
		modes := []model.Mode{{Window: 5}, {Rounding: model.Int8, Cache: model.CacheQ8}, {Weights: model.WeightsFP8}, {Weights: model.WeightsInt8}, {Rope: model.Rope{Base: 50}}}
		l, _ := loadLayered(weights, fewWeights)
		expectSameBits(swept(l, branching()[2:4], modes...), inMemory(weights, branching()[2:4], modes...))
	})

	DescribeTable("reads each weight once for all replies and their controls", func(heldBytes int64) {
		const weights = "qwen3moe/safetensors"
		source, err := checkpoint.Open(tinymodels.Path(weights))
		Expect(err).NotTo(HaveOccurred())
		defer func() { Expect(source.Close()).To(Succeed()) }()
		var layers, output int64
		for _, tensor := range source.Tensors() {
			if tensor.Name == "model.embed_tokens.weight" {
				output = tensor.Size
			} else if len(tensor.Shape) > 1 && tensor.Name != "lm_head.weight" {
				layers += tensor.Size
			}
		}
		l, backend := loadLayered(weights, heldBytes)
		swept(l, branching(), exact, control)
		// An output layer that does not fit is read for each mode.
		Expect(backend.loaded).To(BeNumerically("~", layers+output, output))
	}, Entry("when a layer fits", int64(0)), Entry("and one expert at a time", int64(fewWeights)))

	It("holds no more weights than it may, even of the embedding and the output layer", func() {
		l, backend := loadLayered("qwen3moe/safetensors", 1<<10)
		swept(l, []text{{someTokens(3), 3}}, exact, control)
		Expect(backend.mostHeld).To(BeNumerically("<=", 1<<10))
	})

	DescribeTable("computes a shared prefix once", func(weights string) {
		l, backend := loadLayered(weights, 0)
		prompt := someTokens(250)
		swept(l, []text{{append(prompt[:250:250], 1, 2), 2}, {append(prompt[:200:200], 66, 2), 2}, {append(prompt[:100:100], 66, 2), 2}}, exact)
		// Within one pass, which the first two share, only whole pages can be.
		Expect(backend.tokens).To(Equal(252 + (202 - model.BatchRows) + 2))
	}, Entry("with attention", "llama/safetensors"), Entry("with recurrent layers", "qwen3_5/safetensors"))

	It("makes several sweeps of what does not fit one, and refuses only what fits none", func() {
		const weights = "llama/safetensors"
		var texts []text
		for first := range int32(12) {
			texts = append(texts, text{append([]int32{first}, someTokens(60)...), 2})
		}
		l, backend := loadLayered(weights, 0)
		swept(l, texts[:1], exact, control)
		once := backend.loaded

		backend.room, backend.loaded = 500<<10, 0
		jobs, logits := jobsFor(append(texts, text{someTokens(512), 1}), exact, control)
		var shares []float64
		refusals, err := l.Run(context.Background(), jobs, func(done, total int64) { shares = append(shares, float64(done)/float64(total)) })
		Expect(err).NotTo(HaveOccurred())
		Expect(refusals[:len(texts)]).To(HaveEach(BeNil()))
		Expect(refusals[len(texts)]).To(MatchError(model.ErrTooLong))
		expectSameBits(slices.Concat(logits...), inMemory(weights, texts, exact, control))
		Expect(backend.loaded).To(And(BeNumerically(">", once), BeNumerically("<", len(texts)*once)))
		Expect(slices.IsSorted(shares)).To(BeTrue())
		Expect([]float64{shares[0], shares[len(shares)-1]}).To(Equal([]float64{0, 1}))
	})

	It("stops when it is cancelled, and is then as good as new", func() {
		const weights = "qwen3_5_moe/safetensors"
		l, backend := loadLayered(weights, fewWeights)
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		jobs, logits := jobsFor(branching(), exact, control)
		Expect(l.Run(ctx, jobs, func(done, _ int64) {
			if done > 0 {
				cancel()
			}
		})).Error().To(MatchError(context.Canceled))
		Expect(slices.Concat(logits...)).To(BeEmpty())
		Expect(backend.held).To(BeZero())
		expectSameBits(swept(l, branching(), exact), inMemory(weights, branching(), exact))
	})

	It("refuses a weight that is not finite, at the start and if the file changes later", func() {
		folder := GinkgoT().TempDir()
		Expect(os.CopyFS(folder, os.DirFS(tinymodels.Path("llama/safetensors")))).To(Succeed())
		loadedEarlier, _, err := tryLoadLayered(folder, ample, 0)
		Expect(err).NotTo(HaveOccurred())

		source, err := checkpoint.Open(folder)
		Expect(err).NotTo(HaveOccurred())
		const name = "model.layers.1.mlp.up_proj.weight"
		tensor, _ := source.Tensor(name)
		Expect(source.Close()).To(Succeed())
		file, err := os.OpenFile(filepath.Join(folder, "model.safetensors"), os.O_WRONLY, 0)
		Expect(err).NotTo(HaveOccurred())
		Expect(file.WriteAt(slices.Repeat([]byte{math.MaxUint8}, 4), tensor.Offset)).To(Equal(4))
		Expect(file.Close()).To(Succeed())

		damage := And(MatchError(checkpoint.ErrDamaged), MatchError(ContainSubstring(name+`" has a non-finite weight`)))
		_, _, err = tryLoadLayered(folder, ample, 0)
		Expect(err).To(damage)
		jobs, _ := jobsFor(branching(), exact)
		Expect(loadedEarlier.Run(context.Background(), jobs, nil)).Error().To(damage)
	})
})
