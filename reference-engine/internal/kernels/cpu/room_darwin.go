package cpu

import "golang.org/x/sys/unix"

func physicalMemory() int64 {
	size, _ := unix.SysctlUint64("hw.memsize") // 0 stands for unknown.
	return int64(size)
}
