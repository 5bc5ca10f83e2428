package integrity

import (
	"fmt"
	"regexp"
	"sort"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/scan"
)

// A download that was interrupted leaves zeros from one arbitrary byte to another. The zeros that a model is made
// with fill whole rows.

const (
	// A run takes in any zero bytes of the values next to it, so its ends are allowed to stray by this much.
	zeroSlack = 16
	// An expert that was pruned away is three matrices.
	mostEmptyMatrices = 3
	// Padding rounds a dimension up, so it is at most this part of a matrix. A vocabulary is given more room.
	paddingDivisor, vocabularyPaddingDivisor = 16, 4
	// Download tools work in multiples of this.
	transferBytes = 1 << 20
)

// vocabularyPattern matches the tensors that have a row for each token.
var vocabularyPattern = regexp.MustCompile(`emb|wte|lm_head|(^|[._])head\.|^output\.`)

// offsetPattern matches the tensors that are added to something, and so do nothing when they are all zero.
var offsetPattern = regexp.MustCompile(`bias|zero_point$|zeros$`)

// zeroShape is what a run of zeros looks like.
type zeroShape struct {
	severity  Severity
	excusedBy excuse
	remark    string
}

var (
	hole         = zeroShape{Damage, byPublisher, "as an interrupted download leaves them"}
	emptyRows    = zeroShape{Damage, byAnyOriginal, "whole rows amid others, which is damage unless the model was pruned"}
	unusedTokens = zeroShape{Unchecked, byAnyOriginal, "whole rows, which may be damage or unused tokens"}
	emptyTail    = zeroShape{Unchecked, byAnyOriginal, "the last rows of a matrix, which may be damage or unusually much padding"}
	emptyMatrix  = zeroShape{Unchecked, byAnyOriginal, "a whole matrix, which may be damage, pruned or untrained"}
	padding      = zeroShape{Note, byNothing, "which is padding"}
)

// checkZeros reports the runs of each shape that start in one tensor together.
func (s *checker) checkZeros(file *checkedFile) {
	type key struct {
		tensor *checkpoint.Tensor
		shape  zeroShape
	}
	type sum struct{ first, bytes, runs, further int64 }
	var order []key
	sums := map[key]*sum{}
	for _, run := range file.result.Zeros {
		touched := touchedBy(run, file.header.Tensors)
		if len(touched) == 0 {
			continue
		}
		k := key{touched[0], shapeOf(run, touched)}
		if sums[k] == nil {
			order, sums[k] = append(order, k), &sum{first: max(run.Start, k.tensor.Offset)}
		}
		sums[k].bytes += run.End - max(run.Start, k.tensor.Offset)
		sums[k].runs++
		sums[k].further += int64(len(touched) - 1)
	}
	for _, k := range order {
		sum := sums[k]
		text := fmt.Sprintf("%s has %d zero bytes in a row", file.describe(k.tensor), sum.bytes)
		if sum.runs > 1 {
			text = fmt.Sprintf("%s has %d zero bytes in %d runs", file.describe(k.tensor), sum.bytes, sum.runs)
		}
		if text += ", from " + position(k.tensor, sum.first); sum.further > 0 {
			text += " on into " + counted(sum.further, "more tensor")
		}
		s.report(Finding{
			Severity: k.shape.severity, kind: ofValues, File: file.Name, Tensor: k.tensor.Name, Count: sum.bytes, Offset: sum.first,
			Text: text + ", " + k.shape.remark, excusedBy: k.shape.excusedBy,
		})
	}
}

// touchedBy returns the tensors in which a run of zeros could be damage. Biases, zero points, masks and tables of
// indexes are often zero, but a trained norm never is.
func touchedBy(run scan.Span, tensors []checkpoint.Tensor) (touched []*checkpoint.Tensor) {
	for i := sort.Search(len(tensors), func(i int) bool { return tensors[i].End() > run.Start }); i < len(tensors) && tensors[i].Offset < run.End; i++ {
		tensor := &tensors[i]
		covered, kind := min(run.End, tensor.End())-max(run.Start, tensor.Offset), tensor.Type.String()
		if covered > zeroSlack && kind != "BOOL" && kind != "I64" && !strings.Contains(tensor.Name, "mask") &&
			(covered < tensor.Size || (len(tensor.Shape) > 1 || strings.Contains(tensor.Name, "norm")) && !offsetPattern.MatchString(tensor.Name)) {
			touched = append(touched, tensor)
		}
	}
	return touched
}

func shapeOf(run scan.Span, touched []*checkpoint.Tensor) zeroShape {
	first, last := touched[0], touched[len(touched)-1]
	// Start and end count from the first tensor's start.
	start, end := max(run.Start, first.Offset)-first.Offset, min(run.End, last.End())-first.Offset
	switch whole := start == 0 && first.Offset+end == last.End(); {
	case whole && len(touched) <= mostEmptyMatrices:
		return emptyMatrix
	case len(touched) > 1:
		return hole
	}
	row, matrix := rowAndMatrixBytes(first)
	// A run can only be longer than the rows that it stands for.
	startsAt := func(unit int64) bool { return (unit-start%unit)%unit <= zeroSlack }
	endsAt := func(unit int64) bool { return end%unit <= zeroSlack }
	isVocabulary, mostPadding := vocabularyPattern.MatchString(first.Name), matrix/paddingDivisor
	if isVocabulary {
		mostPadding = matrix / vocabularyPaddingDivisor
	}
	switch length := end - start; {
	case !startsAt(row) || !endsAt(row):
		return hole
	case startsAt(matrix) && endsAt(matrix):
		return emptyMatrix
	case endsAt(matrix) && length <= mostPadding+2*zeroSlack:
		return padding
	case endsAt(matrix) && length <= matrix/2+2*zeroSlack:
		return emptyTail
	case isVocabulary && length%transferBytes > 2*zeroSlack:
		return unusedTokens
	}
	return emptyRows
}

// rowAndMatrixBytes returns the sizes of the tensor's innermost dimension, and of its two innermost ones.
func rowAndMatrixBytes(t *checkpoint.Tensor) (row, matrix int64) {
	rank := len(t.Shape)
	if rank < 2 || t.Len() == 0 {
		return t.Size, t.Size
	}
	row = max(t.Size/int64(t.Len()/t.Shape[rank-1]), 1)
	// A row that is this short is a group of packed values or a convolution's kernel, so the matrices are the outermost slices.
	if rank > 2 && row <= zeroSlack {
		return row * int64(t.Shape[rank-2]), max(t.Size/int64(t.Shape[0]), 1)
	}
	return row, row * int64(t.Shape[rank-2])
}
