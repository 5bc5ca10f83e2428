package cpu

import "golang.org/x/sys/unix"

// preferHugePages spares a pass most of its address translations, and a new page of keys most of its faults.
func preferHugePages(bytes []byte) {
	const hugePage = 2 << 20
	if len(bytes) >= hugePage {
		_ = unix.Madvise(bytes, unix.MADV_HUGEPAGE) // A kernel without them is only slower.
	}
}
