package checkpoint

import (
	"errors"
	"io/fs"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/gguf"
)

// ErrDamaged matches the refusal of files that are broken, as opposed to absent or of an unknown kind.
// Package integrity tells all that is wrong with them.
var ErrDamaged = errors.New("the files are damaged")

type damaged struct{ error }

func (d damaged) Is(target error) bool { return target == ErrDamaged }
func (d damaged) Unwrap() error        { return d.error }

// unsupported is the refusal of a file that may well be sound.
type unsupported struct{ error }

// IsDamage sorts the errors of reading a header.
func IsDamage(err error) bool {
	_, ours := errors.AsType[unsupported](err)
	_, version := errors.AsType[gguf.Unsupported](err)
	return !ours && !version && !errors.Is(err, fs.ErrPermission)
}
