package cpu

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/metrics"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// memoryVariable names the environment variable that limits the memory of the process.
const memoryVariable = "INFERDIFF_MEMORY"

// room is the most memory that could still be had, and what limits it.
type room struct {
	left, swap int64
	limit      string // "" if the system does not say
}

func (r *room) narrow(whose string, allowed, used int64) {
	if left := allowed - used; allowed > 0 && left < r.left {
		r.left, r.limit = left, whose+"'s "+humanize.IBytes(uint64(allowed))
	}
}

// CheckRoom exists because Linux grants memory that it does not have, and kills a process when it is first written.
func (b *backend) CheckRoom(what string, size int64) error {
	if r := findRoom(b.system); r.limit != "" && size > r.left+r.swap {
		return fmt.Errorf("%w: %s of memory is needed for %s, but only %s is left of %s",
			kernels.ErrBackend, humanize.IBytes(uint64(size)), what, humanize.IBytes(uint64(max(r.left+r.swap, 0))), r.limit)
	}
	return nil
}

func (b *backend) Room() int64 { return roomOn(b.system) }

// checkRoomOften is CheckRoom for small and frequent needs. Asking the system costs more than they do, so while there is
// plenty of room one answer serves for several.
func (b *backend) checkRoomOften(what string, size int64) error {
	const batch, plenty = 8 << 20, 256 << 20
	if b.granted.Add(-size) >= 0 {
		return nil
	}
	if b.granted.Store(0); b.CheckRoom(what, size+plenty) != nil {
		return b.CheckRoom(what, size)
	}
	b.granted.Store(batch)
	return nil
}

// Room is that of any CPU back end in the process.
func Room() int64 { return roomOn(os.DirFS("/")) }

func roomOn(system fs.FS) int64 {
	r := findRoom(system)
	r.narrow("this machine", physicalMemory(), allocatedBytes.Load()) // CheckRoom leaves this out, as swap grows there as needed.
	return r.left
}

// findRoom errs upwards, so that nothing is refused that would fit: MemAvailable leaves out caches such as ZFS's.
func findRoom(system fs.FS) room {
	machine := readCounters(system, "proc/meminfo") // in KiB
	r := room{left: math.MaxInt64, swap: machine["SwapFree"] << 10}
	r.narrow("this machine", machine["MemTotal"]<<10, (machine["AnonPages"]+machine["Shmem"])<<10)

	for _, group := range []struct{ controller, mount, limit, used string }{
		{"", "sys/fs/cgroup", "memory.max", "anon"},
		{"memory", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"},
	} {
		// Any group above the process's own can have the limit. A container sees its own at the top.
		for name, more := ownGroup(system, group.controller), true; more; name, more = path.Dir(name), name != "/" {
			folder := path.Join(group.mount, name)
			text, _ := fs.ReadFile(system, path.Join(folder, group.limit)) // Missing, or "max", if there is no limit.
			if allowed, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && allowed < math.MaxInt64/2 {
				r.narrow("this container", allowed, readCounters(system, path.Join(folder, "memory.stat"))[group.used])
			}
		}
	}
	if allowed, _ := statedLimit(); allowed > 0 { // New has checked it.
		r.swap = 0
		r.narrow(memoryVariable, allowed, allocatedBytes.Load()+runtimeMemory())
	}
	return r
}

// ownGroup returns the absolute name of the process's control group.
func ownGroup(system fs.FS, controller string) string {
	text, _ := fs.ReadFile(system, "proc/self/cgroup")
	for line := range strings.Lines(string(text)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 && fields[1] == controller {
			return path.Join("/", fields[2])
		}
	}
	return "/"
}

// statedLimit is 0 if there is none.
func statedLimit() (int64, error) {
	text := os.Getenv(memoryVariable)
	if text == "" {
		return 0, nil
	}
	limit, err := humanize.ParseBytes(text)
	if err != nil || limit == 0 || limit > math.MaxInt64/2 {
		return 0, fmt.Errorf("%w: %s must be a size such as 4GB, not %q", kernels.ErrBackend, memoryVariable, text)
	}
	return int64(limit), nil
}

func runtimeMemory() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

// readCounters reads lines that begin with a name and a number. A missing file has none.
func readCounters(system fs.FS, file string) map[string]int64 {
	text, _ := fs.ReadFile(system, file)
	counters := map[string]int64{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			counters[strings.TrimSuffix(fields[0], ":")], _ = strconv.ParseInt(fields[1], 10, 64)
		}
	}
	return counters
}
