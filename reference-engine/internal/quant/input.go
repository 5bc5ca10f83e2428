package quant

// Input is how a GPU server quantizes the activations that it multiplies some weights by: each value becomes a level
// times a scale. The zero value leaves them as they are.
type Input struct {
	Level InputLevel
	// GroupLen values share a scale, which takes the largest of them to the largest level. 0 is a token's whole row.
	GroupLen int
	// PowerOfTwo rounds that scale up to one.
	PowerOfTwo bool
	// Scale, if it is not 0, was fixed by calibration. It is the scale of a whole row, while that of a group becomes
	// an E4M3 multiple of it, as in NVFP4.
	Scale float32
	// Zero is the int8 level that stands for 0.
	Zero float32
}

// InputLevel is the format of a quantized activation.
type InputLevel int

// The formats.
const (
	InputInt8   InputLevel = iota + 1
	InputFloat8            // E4M3
	InputFloat4            // E2M1
)

// Range returns the largest level, and the bounds of a value over its scale.
func (in Input) Range() (top, least, most float32) {
	switch in.Level {
	case InputFloat8:
		return 448, -448, 448
	case InputFloat4:
		return 6, -6, 6
	}
	return 127, -128 - in.Zero, 127 - in.Zero
}
