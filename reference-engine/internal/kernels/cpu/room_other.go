//go:build !darwin

package cpu

// physicalMemory is for a system without /proc/meminfo. 0 stands for unknown.
func physicalMemory() int64 { return 0 }
