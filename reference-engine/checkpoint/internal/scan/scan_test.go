package scan_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/x448/float16"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/scan"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

func TestScan(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "scan")
}

func noise(size int, seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func finish(pass *scan.Pass, data []byte) scan.Result {
	GinkgoHelper()
	result, err := pass.Run(context.Background(), bytes.NewReader(data), func(int) {})
	Expect(err).NotTo(HaveOccurred())
	return result
}

// byte8 decodes the eight-bit formats only as far as the specs need: from their lists of special values.
func byte8(nan, infinite string) func([]byte) float64 {
	return func(b []byte) float64 {
		switch {
		case bytes.IndexByte([]byte(nan), b[0]) >= 0:
			return math.NaN()
		case bytes.IndexByte([]byte(infinite), b[0]) >= 0:
			return math.Inf(1)
		}
		return 0
	}
}

var (
	le       = binary.LittleEndian
	decoders = map[floats.Float]func([]byte) float64{
		floats.F64:  func(b []byte) float64 { return math.Float64frombits(le.Uint64(b)) },
		floats.F32:  func(b []byte) float64 { return float64(math.Float32frombits(le.Uint32(b))) },
		floats.F16:  func(b []byte) float64 { return float64(float16.Frombits(le.Uint16(b)).Float32()) },
		floats.BF16: func(b []byte) float64 { return float64(math.Float32frombits(uint32(le.Uint16(b)) << 16)) },
		floats.E5M2: func(b []byte) float64 { return float64(float16.Frombits(uint16(b[0]) << 8).Float32()) },
		floats.E4M3: byte8("\x7f\xff", ""),
		floats.FNUZ: byte8("\x80", ""),
		floats.E8M0: byte8("\xff", ""),
	}
)

var _ = Describe("a pass", func() {
	It("counts what decoding each value finds, across chunks and at odd offsets", func() {
		const size = 300_000
		data := noise(size*len(decoders)+100, 1)
		var regions []scan.Region
		var expected []scan.Tally
		for format := floats.F64; format <= floats.E8M0; format++ {
			offset := 3 + len(regions)*(size+5)
			part, tally := data[offset:offset+size], scan.Tally{}
			le.PutUint64(part[size-8:], math.Float64bits(math.Inf(-1)))
			le.PutUint32(part[size-12:], math.Float32bits(float32(math.Inf(1))))
			for at := size - format.Size(); at >= 0; at -= format.Size() {
				if value := decoders[format](part[at:]); math.IsNaN(value) {
					tally.NaN, tally.First = tally.NaN+1, int64(offset+at)
				} else if math.IsInf(value, 0) {
					tally.Infinite, tally.First = tally.Infinite+1, int64(offset+at)
				}
			}
			Expect(tally.NaN).To(BeNumerically(">", 0))
			tally.Digest = xxhash.Sum64(part)
			regions = append(regions, scan.Region{Offset: int64(offset), Size: size, Layout: floats.Layout{Float: format}})
			expected = append(expected, tally)
		}
		Expect(finish(scan.New(int64(len(data)), regions), data)).To(Equal(scan.Result{SHA256: fmt.Sprintf("%x", sha256.Sum256(data)), Tallies: expected}))
	})

	It("finds the runs of zeros that a plain search finds", func() {
		random := rand.New(rand.NewPCG(1, 2))
		for range 40 {
			data := noise(700_000, 2)
			for range 3 {
				start := max(random.IntN(len(data)+50_000)-50_000, 0)
				length := []int{scan.MinZeros - 1, scan.MinZeros, random.IntN(400_000)}[random.IntN(3)]
				clear(data[start:min(start+length, len(data))])
			}
			var expected []scan.Span
			for start, at := 0, 0; at <= len(data); at++ {
				if at == len(data) || data[at] != 0 {
					if at-start >= scan.MinZeros {
						expected = append(expected, scan.Span{Start: int64(start), End: int64(at)})
					}
					start = at + 1
				}
			}
			Expect(finish(scan.New(int64(len(data)), nil), data).Zeros).To(Equal(expected))
		}
	})

	It("says where a file that has shrunk ends", func(ctx context.Context) {
		_, err := scan.New(400_000, nil).Run(ctx, bytes.NewReader(make([]byte, 300_000)), func(int) {})
		Expect(err).To(MatchError("reading from byte 262144 of 400000: unexpected EOF"))
	})
})

var _ = Describe("an interrupted pass", func() {
	const size, stopAt = 17 << 20, 5 << 20
	regions := []scan.Region{
		{Offset: 100, Size: 1 << 20, Layout: floats.Layout{Float: floats.F32}},
		{Offset: 2 << 20, Size: 34 * 400_000, Layout: floats.Layout{Float: floats.F16, Scales: []int{0}, BlockBytes: 34}},
	}
	var data []byte
	var cache string
	again := func(stamp string) *scan.Pass {
		pass := scan.New(size, regions)
		pass.KeepProgress("weights", stamp)
		pass.Resume()
		return pass
	}
	journal := func() string {
		folder, err := os.UserCacheDir()
		Expect(err).NotTo(HaveOccurred())
		paths, _ := filepath.Glob(folder + "/inferdiff/checks/*")
		Expect(paths).To(HaveLen(1))
		return paths[0]
	}

	BeforeEach(func(ctx context.Context) {
		cache = GinkgoT().TempDir()
		GinkgoT().Setenv("XDG_CACHE_HOME", cache)
		GinkgoT().Setenv("HOME", cache)
		if data == nil {
			data = noise(size, 3)
			clear(data[stopAt-300_000 : stopAt+300_000])
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		done := 0
		_, err := again("stamp").Run(ctx, bytes.NewReader(data), func(n int) {
			if done += n; done >= stopAt {
				cancel()
			}
		})
		Expect(err).To(MatchError(context.Canceled))
	})

	It("resumes in the middle of a tensor and of a run of zeros, with the same result", func() {
		pass := again("stamp")
		Expect(pass.Done()).To(BeNumerically("~", stopAt, 300_000))
		Expect(finish(pass, data)).To(And(Equal(finish(scan.New(size, regions), data)), HaveField("Zeros", HaveLen(1))))
		pass.Forget()
		Expect(again("stamp").Done()).To(BeZero())
	})

	It("starts anew if the file has changed, or the journal is cut or old", func() {
		Expect(again("another stamp").Done()).To(BeZero())
		path := journal()
		saved, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(path, saved[:len(saved)-1], 0o600)).To(Succeed())
		Expect(again("stamp").Done()).To(BeZero())

		Expect(os.WriteFile(path, saved, 0o600)).To(Succeed())
		Expect(again("stamp").Done()).NotTo(BeZero())
		Expect(os.Chtimes(path, time.Time{}, time.Now().Add(-25*time.Hour))).To(Succeed())
		Expect(again("stamp").Done()).To(BeZero())
		Expect(path).NotTo(BeAnExistingFile())
	})
})

var _ = It("Stamp changes when a file is replaced by one of the same size and time", func() {
	path, then := filepath.Join(GinkgoT().TempDir(), "file"), time.Unix(1e9, 0)
	var stamps []string
	for _, content := range []string{"old", "new"} {
		Expect(os.WriteFile(path+".part", []byte(content), 0o600)).To(Succeed())
		Expect(os.Chtimes(path+".part", then, then)).To(Succeed())
		Expect(os.Rename(path+".part", path)).To(Succeed())
		stamps = append(stamps, scan.Stamp(path))
	}
	Expect(stamps[0]).NotTo(Equal(stamps[1]))
	Expect(scan.Stamp(path)).To(Equal(stamps[1]))
})
