package output

import "os"

// Replace puts a file of our own at path. Windows has no atomic way.
func Replace(path string, data []byte) error { return os.WriteFile(path, data, 0o666) }
