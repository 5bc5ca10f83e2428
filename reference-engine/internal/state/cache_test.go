package state_test

import (
	"errors"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/state"
)

func TestCache(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "state")
}

var errFull = errors.New("full")

// shelf lends up to three pages.
type shelf struct {
	kernels.StateAllocator
	lent int
}

type page struct {
	from   *shelf
	copyOf kernels.Page
}

func (s *shelf) NewPage(kernels.PageShape) (kernels.Page, error) {
	if s.lent == 3 {
		return nil, errFull
	}
	s.lent++
	return &page{from: s}, nil
}

func (*shelf) CopyPage(dst, src kernels.Page) { dst.(*page).copyOf = src }

func (*shelf) CopySlot([]kernels.Page, int, int) {}

func (p *page) Free() { p.from.lent-- }

var _ = Describe("A cache", func() {
	var (
		pages *shelf
		pool  *state.Pool
		cache *state.Cache
	)
	BeforeEach(func() {
		pages = &shelf{}
		pool = state.NewPool(pages, state.Layout{Pages: []kernels.PageShape{{Layers: 2, Heads: 3, HeadSize: 4}}})
		cache = pool.NewCache()
		Expect(pages.lent).To(BeZero())
	})

	It("takes a page only when the last is full", func() {
		Expect(cache.Extend(kernels.PageLen)).To(Succeed())
		Expect(pages.lent).To(Equal(1))
		first := cache.Pages(0)[0]

		Expect(cache.Extend(1)).To(Succeed())
		Expect(cache.Len()).To(Equal(kernels.PageLen + 1))
		Expect(cache.Pages(0)).To(HaveExactElements(BeIdenticalTo(first), Not(BeIdenticalTo(first))))
	})

	DescribeTable("frees what truncation leaves empty", func(length, wantLength, wantPages int) {
		Expect(cache.Extend(2*kernels.PageLen + 1)).To(Succeed())
		cache.Truncate(length)
		Expect(cache.Len()).To(Equal(wantLength))
		Expect(pages.lent).To(Equal(wantPages))
	},
		Entry("beyond its length", 9999, 2*kernels.PageLen+1, 3),
		Entry("within a page", kernels.PageLen+1, kernels.PageLen+1, 2),
		Entry("at the end of a page", kernels.PageLen, kernels.PageLen, 1),
		Entry("below zero", -1, 0, 0),
	)

	It("shares pages with a fork, which copies only the one that it writes to", func() {
		const pageBytes = 8 * 2 * 3 * 4 * kernels.PageLen
		Expect(cache.Extend(kernels.PageLen + 9)).To(Succeed())
		fork := cache.Fork(kernels.PageLen + 5)
		Expect(pool.BytesWith(0, 0)).To(BeEquivalentTo(2 * pageBytes))

		Expect(fork.Extend(1)).To(Succeed())
		Expect(fork.Len()).To(Equal(kernels.PageLen + 6))
		Expect(fork.Pages(0)[0]).To(BeIdenticalTo(cache.Pages(0)[0]))
		Expect(fork.Pages(0)[1].(*page).copyOf).To(BeIdenticalTo(cache.Pages(0)[1]))
		Expect(pool.BytesWith(1, 0)).To(BeEquivalentTo(4 * pageBytes))

		cache.Truncate(0)
		Expect(pages.lent).To(Equal(2))
		fork.Truncate(0)
		Expect(pages.lent).To(BeZero())
	})

	It("has a page for each shape of layer, and takes all of them or none", func() {
		var layout state.Layout
		wide, deep := kernels.PageShape{Heads: 3, HeadSize: 4}, kernels.PageShape{Heads: 1, HeadSize: 8}
		Expect([]state.Place{layout.Add(wide), layout.Add(deep), layout.Add(wide)}).To(Equal([]state.Place{{}, {Group: 1}, {Layer: 1}}))
		pool = state.NewPool(pages, layout)
		cache = pool.NewCache()
		Expect(cache.Extend(5)).To(Succeed())
		Expect(cache.Pages(1)[0]).NotTo(BeIdenticalTo(cache.Pages(0)[0]))
		Expect(pool.BytesWith(0, 0)).To(BeEquivalentTo(8 * (2*3*4 + 8) * kernels.PageLen))

		Expect(cache.Extend(kernels.PageLen)).To(MatchError(errFull))
		Expect(pages.lent).To(Equal(2))
		cache.Truncate(0)
		Expect(pages.lent).To(BeZero())
	})

	It("is unchanged when memory runs out", func() {
		Expect(cache.Extend(5)).To(Succeed())
		Expect(cache.Extend(3 * kernels.PageLen)).To(MatchError(errFull))
		Expect(cache.Len()).To(Equal(5))
		Expect(pages.lent).To(Equal(1))
	})
})
