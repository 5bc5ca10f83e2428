package integrity

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/scan"
)

// unboundedPattern matches attention masks and clipping bounds, in which infinity is an ordinary value.
var unboundedPattern = regexp.MustCompile(`(mask|masked_bias|_min|_max)$`)

// checkValues turns what the pass found into findings.
func (s *checker) checkValues() {
	for _, file := range s.files {
		if file.failure != nil {
			s.reportFailure(file)
			continue
		}
		if zeros := file.result.Zeros; len(zeros) > 0 && filenames.IsCompanion(file.Name) {
			length := zeros[0].End - zeros[0].Start
			s.report(Finding{
				Severity: Damage, kind: ofValues, File: file.Name, Count: length, Offset: zeros[0].Start, excusedBy: hole.excusedBy,
				Text: fmt.Sprintf("has %d zero bytes in a row, from byte %d, %s", length, zeros[0].Start, hole.remark),
			})
		}
		if file.header == nil {
			continue
		}
		for i, tally := range file.result.Tallies {
			if tally.NaN+tally.Infinite > 0 {
				s.reportNonFinite(file, &file.header.Tensors[i], tally)
			}
		}
		s.checkZeros(file)
	}
}

func (s *checker) reportNonFinite(file *checkedFile, tensor *checkpoint.Tensor, tally scan.Tally) {
	noun := "value"
	if tensor.Type.Quantized() {
		noun = "block scale"
	}
	var counts []string
	if tally.NaN > 0 {
		counts = append(counts, counted(tally.NaN, "NaN "+noun))
	}
	if tally.Infinite > 0 {
		counts = append(counts, counted(tally.Infinite, "infinite "+noun))
	}
	finding := Finding{Severity: Damage, kind: ofValues, File: file.Name, Tensor: tensor.Name, Count: tally.NaN + tally.Infinite, Offset: tally.First}
	finding.Text = fmt.Sprintf("%s has %s, %s", file.describe(tensor), strings.Join(counts, " and "), firstAt(finding.Count, tensor, tally.First))
	if tally.NaN == 0 && unboundedPattern.MatchString(tensor.Name) {
		finding.Severity, finding.Text = Note, finding.Text+"; that is usual in a mask or a bound"
	}
	s.report(finding)
}

func firstAt(count int64, tensor *checkpoint.Tensor, offset int64) string {
	if count == 1 {
		return "at " + position(tensor, offset)
	}
	return "the first at " + position(tensor, offset)
}
