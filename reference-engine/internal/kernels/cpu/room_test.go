package cpu

import (
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

var _ = Describe("CheckRoom", func() {
	const (
		gibibyte = int64(1) << 30
		machine  = "MemTotal: 16777216 kB\nMemAvailable: 1024 kB\nAnonPages: 5242880 kB\nShmem: 1048576 kB\n"
		meminfo  = "proc/meminfo"
	)
	type files map[string]string
	on := func(contents files) *backend {
		b, system := newRig("portable", 1).Backend.(*backend), fstest.MapFS{}
		for name, text := range contents {
			system[name] = &fstest.MapFile{Data: []byte(text)}
		}
		b.system = system
		return b
	}

	DescribeTable("refuses what cannot fit, with the numbers",
		func(contents files, room int64, message string) {
			b := on(contents)
			Expect(b.CheckRoom("the weights", room)).To(Succeed())
			Expect(b.CheckRoom("the weights", room+1)).To(MatchError(kernels.ErrBackend))
			Expect(b.CheckRoom("the weights", 40*gibibyte)).To(
				MatchError(HaveSuffix("40 GiB of memory is needed for the weights, but only " + message)))
		},
		Entry("on a machine", files{meminfo: machine, "sys/fs/cgroup/memory.max": "max\n"},
			10*gibibyte, "10 GiB is left of this machine's 16 GiB"),
		Entry("with swap", files{meminfo: machine + "SwapFree: 2097152 kB\n"},
			12*gibibyte, "12 GiB is left of this machine's 16 GiB"),
		Entry("in a container", files{
			meminfo: machine, "sys/fs/cgroup/memory.max": "4294967296\n", "sys/fs/cgroup/memory.stat": "anon 1073741824\nfile 9\n",
		}, 3*gibibyte, "3.0 GiB is left of this container's 4.0 GiB"),
		Entry("in an older container", files{meminfo: machine, "sys/fs/cgroup/memory/memory.limit_in_bytes": "4294967296\n"},
			4*gibibyte, "4.0 GiB is left of this container's 4.0 GiB"),
		Entry("under a limit on a group above the process's own", files{
			meminfo: machine, "proc/self/cgroup": "1:cpu:/other\n0::/user/job\n",
			"sys/fs/cgroup/user/job/memory.max": "max\n", "sys/fs/cgroup/user/memory.max": "2147483648\n", "sys/fs/cgroup/other/memory.max": "9\n",
		}, 2*gibibyte, "2.0 GiB is left of this container's 2.0 GiB"),
	)

	It("leaves swap out of the room to plan with", func() {
		Expect(on(files{meminfo: machine + "SwapFree: 2097152 kB\n"}).Room()).To(Equal(10 * gibibyte))
	})

	It("counts what any back end of the process holds against a limit that the user states", func() {
		b := on(files{meminfo: machine})
		GinkgoT().Setenv(memoryVariable, "4GiB")
		other := on(nil)
		Expect(other.NewBuffer(1<<18, 1000)).NotTo(BeNil())
		Expect(b.Room()).To(And(BeNumerically("<", 3*gibibyte), BeNumerically(">", 2*gibibyte)))
		Expect(b.CheckRoom("the weights", 3*gibibyte)).To(MatchError(HaveSuffix("is left of INFERDIFF_MEMORY's 4.0 GiB")))
		other.memory.freeAll()
		Expect(b.CheckRoom("the weights", 3*gibibyte)).To(Succeed())

		GinkgoT().Setenv(memoryVariable, "plenty")
		Expect(New(Options{})).Error().To(MatchError(HaveSuffix(`INFERDIFF_MEMORY must be a size such as 4GB, not "plenty"`)))
	})

	It("lets anything through on a system that does not say", func() {
		Expect(on(nil).CheckRoom("the weights", 1<<50)).To(Succeed())
	})

	It("notices within a few pages that the room has gone", func() {
		b, mebibyte := on(files{meminfo: machine}), kernels.PageShape{Layers: 4096 / kernels.PageLen, Heads: 1, HeadSize: 32}
		_, err := b.NewPage(mebibyte)
		Expect(err).NotTo(HaveOccurred())
		b.system = on(files{meminfo: "MemTotal: 1 kB\n"}).system
		for pages := 0; pages < 10 && err == nil; pages++ {
			_, err = b.NewPage(mebibyte)
		}
		Expect(err).To(MatchError(kernels.ErrBackend))
	})

	It("guards the growth of the cache", func() {
		Expect(on(files{meminfo: "MemTotal: 1024 kB\n"}).NewPage(kernels.PageShape{Layers: 32, Heads: 8, HeadSize: 128})).Error().To(
			MatchError(ContainSubstring("32 MiB of memory is needed for another page of keys and values")))
	})
})
