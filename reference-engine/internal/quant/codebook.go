package quant

import (
	"encoding/base64"
	"encoding/binary"
	"math/bits"
	"sync"
)

// codebook returns a function that gives a codebook's entries, each a run of digits with one in each byte. Read as
// numbers whose first digit is the lowest, the entries ascend, so members need only say which numbers are among them:
// it is a bitmap in base 64.
func codebook(base, digits int, members string) func() []uint64 {
	return sync.OnceValue(func() (entries []uint64) {
		bitmap, _ := base64.StdEncoding.DecodeString(members) // The specs try every entry.
		for number := range 8 * len(bitmap) {
			if bitmap[number/8]>>(number%8)&1 == 0 {
				continue
			}
			var entry uint64
			for place, rest := 0, number; place < digits; place, rest = place+1, rest/base {
				entry |= uint64(rest%base) << (8 * place)
			}
			entries = append(entries, entry)
		}
		return entries
	})
}

const eachByte = 0x0101010101010101

// setSigned writes the codes of the numbered run of eight values: their digits, with a sign in each one's top bit.
func (b *Block) setSigned(run int, digits uint64, signs byte, codeBits int) {
	b.setRun(run, digits|spreadBits(signs)<<(codeBits-1))
}

func (b *Block) setRun(run int, codes uint64) { binary.LittleEndian.PutUint64(b.Codes[8*run:], codes) }

// spreadBits moves bit n to the bottom of byte n.
func spreadBits(eight byte) uint64 {
	return (uint64(eight)*eachByte&0x8040201008040201 + 0x7f*eachByte) >> 7 & eachByte
}

// evenSigns takes the low seven bits for signs, and adds the eighth that makes the negative ones even in number.
func evenSigns(seven uint32) byte {
	signs := byte(seven & 127)
	return signs | byte(bits.OnesCount8(signs))<<7
}

// setOddScales reads nibbles, each n of which multiplies a group's scale by 2n+1.
func (b *Block) setOddScales(nibbles []byte) {
	for i, pair := range nibbles {
		b.Scales[2*i], b.Scales[2*i+1] = uint32(pair&15)*2+1, uint32(pair>>4)*2+1
	}
}
