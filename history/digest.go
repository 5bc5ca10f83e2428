package history

import (
	"crypto/sha256"
	"encoding/hex"
)

// ShortDigest stands for a text in baselines and run folders.
func ShortDigest(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:6])
}

// RequestKey is the same for requests that should get the same reply.
func RequestKey(request []byte) string { return ShortDigest(Essentials(request)) }
