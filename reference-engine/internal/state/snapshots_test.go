package state_test

import (
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/state"
)

// notebook makes states that are the text of the tokens which they have seen, so that a wrong one shows.
type notebook struct {
	state.Allocator // These models have no pages.
	rows            int
	fails           func() bool
}

type lines struct {
	kernels.Buffer
	book *notebook
	text []string
}

func (n *notebook) NewState(layers, _ int) (kernels.State, error) {
	if n.fails != nil && n.fails() {
		return nil, errFull
	}
	n.rows += layers
	return lines{book: n, text: make([]string, layers)}, nil
}

func (l lines) Rows(from, to int) kernels.Buffer { return lines{text: l.text[from:to]} }

func (l lines) Free() { l.book.rows -= len(l.text) }

// writer is a cache, and the text that it should hold.
type writer struct {
	*state.Cache
	text string
}

// addition is a writer's share of a batch.
type addition struct {
	*writer
	state.Growth
	tokens string
}

// textUpTo returns the tokens that a row has seen, its own included.
func (a addition) textUpTo(row int) string {
	chain := a.Count - len(a.Parents)
	if row < chain {
		return a.text + a.tokens[:row+1]
	}
	return a.textUpTo(chain+a.Parents[row-chain]) + a.tokens[row:row+1]
}

// recur takes a batch through each layer in turn as a pass does, with all first chunks before the second ones.
func recur(places []state.Place, batch []addition) {
	GinkgoHelper()
	for layer, place := range places {
		for chunk := range 2 {
			for _, a := range batch {
				bounds := []int{0, a.Split, a.Count}[chunk:]
				for _, step := range a.Steps(len(a.text)+bounds[0], bounds[1]-bounds[0]) {
					run := step.Run(place, step.Slot-len(a.text))
					from, to := &run.From.(lines).text[0], &run.To.(lines).text[0]
					Expect(to).NotTo(BeIdenticalTo(from))
					signature := string(rune('0' + layer))
					seen := *from
					if seen == "" {
						seen = signature
					}
					for row := run.First; row < run.First+run.Rows; row++ {
						seen += a.tokens[row : row+1]
						Expect(seen).To(Equal(signature + a.textUpTo(row)))
					}
					*to = seen
				}
			}
		}
	}
}

var _ = Describe("A cache with recurrent layers", func() {
	const layers = 5
	var (
		book   *notebook
		pool   *state.Pool
		places []state.Place
	)
	BeforeEach(func() {
		var layout state.Layout
		book, places = &notebook{}, nil
		for layer := range layers {
			places = append(places, layout.AddRecurrent(1+layer%2))
		}
		pool = state.NewPool(book, layout)
	})
	const snapshotBytes = 4 * (1 + 2 + 1 + 2 + 1)

	DescribeTable("keeps its state when only its keys go back, and lets go of it in the end", func(length int) {
		w := &writer{Cache: pool.NewCache()}
		w.KeepSnapshots([]int{2, 4})
		a := addition{writer: w, Growth: state.Growth{Count: 6}, tokens: "abcdef"}
		Expect(w.Grow(a.Growth)).To(Succeed())
		recur(places, []addition{a})
		w.Settle()
		w.TruncateKeys(length)
		Expect(w.Reach(6)).To(Equal(length))
		Expect(w.Extend(1)).To(Succeed())
		Expect(w.Steps(length, 1)[0].Run(places[0], 0).From.(lines).text).To(HaveExactElements("0abcdef"))
		w.Truncate(0)
		Expect(pool.BytesWith(0, 0)).To(BeZero())
	}, EntryDescription("to %d"), Entry(nil, 0), Entry(nil, 2), Entry(nil, 5))

	DescribeTable("gives each token the state of those before it, through forks, truncations, trees and failures", func(seed int) {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		book.fails = func() bool { return random.IntN(20) == 0 }
		writers := []*writer{{Cache: pool.NewCache()}}
		resume := func(w *writer, text string, exact bool) {
			GinkgoHelper()
			Expect(w.Len()).To(BeNumerically("<=", len(text)))
			if exact {
				Expect(w.Len()).To(Equal(len(text)))
			}
			w.text = text[:w.Len()]
		}
		for range 150 {
			w := writers[random.IntN(len(writers))]
			length := len(w.text) - random.IntN(min(len(w.text), 9)+1)
			switch reach := w.Reach(length); random.IntN(6) {
			case 0:
				fork := &writer{Cache: w.Fork(length)}
				resume(fork, w.text[:reach], true)
				if writers = append(writers, fork); len(writers) > 4 {
					writers[0].Truncate(0)
					writers = writers[1:]
				}
			case 1:
				w.Truncate(length)
				resume(w, w.text[:reach], true)
			}

			var batch []addition
			marks := map[*writer]int{}
			for _, w := range writers[random.IntN(len(writers)):] {
				a := addition{writer: w, Growth: state.Growth{Count: 1 + random.IntN(12)}}
				for node := range random.IntN(2) * random.IntN(a.Count+1) {
					a.Parents = append(a.Parents, node-1-random.IntN(2)*random.IntN(node+1))
				}
				for range a.Count {
					a.tokens += string(rune('a' + random.IntN(26)))
				}
				chain := a.Count - len(a.Parents)
				a.Split, marks[w] = random.IntN(chain+1), len(w.text)+random.IntN(chain+1)
				w.KeepSnapshots([]int{w.Reach(len(w.text) - 1), marks[w]})
				if err := w.Grow(a.Growth); err != nil {
					Expect(err).To(MatchError(errFull))
					resume(w, w.text, true)
				} else {
					batch = append(batch, a)
				}
			}
			pool.FreeSpare()
			if random.IntN(8) == 0 {
				recur(places[:random.IntN(layers)], batch)
				for _, a := range batch {
					a.Truncate(len(a.text))
					resume(a.writer, a.text, true)
				}
				continue
			}
			recur(places, batch)
			for _, a := range batch {
				a.Settle()
				Expect(a.Reach(marks[a.writer])).To(Equal(marks[a.writer]))
				if len(a.Parents) == 0 {
					resume(a.writer, a.text+a.tokens, true)
					continue
				}
				chain, last := a.Count-len(a.Parents), random.IntN(len(a.Parents)+1)-1
				var path []int
				for node := last; node != kernels.Root; node = a.Parents[node] {
					path = slices.Insert(path, 0, node)
				}
				start := len(a.text) + chain
				a.KeepPath(start, path)
				Expect(a.Len()).To(BeNumerically(">=", start))
				resume(a.writer, a.textUpTo(chain+last), false)
			}
		}
		for _, w := range writers {
			w.Truncate(0)
		}
		Expect(pool.BytesWith(0, 0)).To(BeZero())
		pool.Close()
		Expect(book.rows).To(BeZero())
	}, EntryDescription("with seed %d"), Entry(nil, 1), Entry(nil, 2), Entry(nil, 3), Entry(nil, 4))

	It("holds only its last state and those that it was told to keep, and shares them with forks", func() {
		cache := pool.NewCache()
		cache.KeepSnapshots([]int{7})
		for range 5 {
			Expect(cache.Extend(5)).To(Succeed())
			cache.Settle()
		}
		fork := cache.Fork(24)
		Expect(fork.Len()).To(Equal(7))
		Expect(pool.BytesWith(0, 1)).To(BeEquivalentTo(3 * snapshotBytes))
		cache.KeepSnapshots(nil)
		Expect(cache.Reach(24)).To(BeZero())
		fork.Truncate(0)
		Expect(pool.BytesWith(0, 0)).To(BeEquivalentTo(snapshotBytes))
	})

	It("takes two snapshots for a tree of any size, and keeps its trunk", func() {
		// The trunk has 30 nodes, and each has a second child.
		parents, trunk := make([]int, 60), make([]int, 30)
		for node := range trunk {
			parents[node], parents[30+node], trunk[node] = node-1, node-1, node
		}
		cache := pool.NewCache()
		Expect(cache.Grow(state.Growth{Count: 63, Split: 2, Parents: parents})).To(Succeed())
		cache.Settle()
		Expect(pool.BytesWith(0, 0)).To(BeEquivalentTo(2 * snapshotBytes))
		cache.KeepPath(3, trunk)
		Expect(cache.Len()).To(Equal(33))
	})
})

var _ = It("spaces snapshots so that they take no more memory than keys and values", func() {
	qwen := state.Layout{ // Qwen3.6-27B
		Pages:  []kernels.PageShape{{Layers: 16, Heads: 4, HeadSize: 256}},
		States: []state.Shape{{Layers: 48, Size: 48 * 128 * 128}},
	}
	Expect(qwen.SnapshotInterval()).To(Equal(1152))
	Expect(qwen.Bytes(1152)).To(BeEquivalentTo(6 * 150_994_944))
	Expect(state.Layout{States: qwen.States}.SnapshotInterval()).To(Equal(2048))
	Expect(state.Layout{Pages: qwen.Pages}.SnapshotInterval()).To(BeZero())
})

// sharedRoom has room for a page only while it holds no more than two states.
type sharedRoom struct {
	*notebook
	pages shelf
}

func (s *sharedRoom) NewPage(shape kernels.PageShape) (kernels.Page, error) {
	if s.rows > 2 {
		return nil, errFull
	}
	return s.pages.NewPage(shape)
}

var _ = It("finds room for a page in the snapshots that were given up", func() {
	pool := state.NewPool(&sharedRoom{notebook: &notebook{}}, state.Layout{Pages: []kernels.PageShape{{}}, States: []state.Shape{{Layers: 1}}})
	cache := pool.NewCache()
	cache.KeepSnapshots([]int{10, 20, 30})
	Expect(cache.Extend(kernels.PageLen)).To(Succeed())
	Expect(cache.Extend(1)).To(MatchError(errFull))
	cache.KeepSnapshots(nil)
	Expect(cache.Extend(1)).To(Succeed())
})
