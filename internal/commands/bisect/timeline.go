package bisect

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// mostRevisions bounds a search whose steps take the square of this.
const mostRevisions = 20_000

// Revision is a commit or a version.
type Revision struct {
	// Name is a commit's full hash, or the version.
	Name string `json:"name"`
	// Subject is the first line of a commit's message.
	Subject string `json:"subject,omitempty"`

	parents []int
}

// Timeline holds the older end, then the revisions after it, each after its parents. The last is the newer end.
type Timeline struct {
	Revisions []Revision
	// SeeksFix is set when the bad end is the older one.
	SeeksFix bool
	// repository is nil for a list of versions.
	repository *repository
}

// ends returns the indexes of the good end and the bad one.
func (t Timeline) ends() (good, bad int) {
	if t.SeeksFix {
		return len(t.Revisions) - 1, 0
	}
	return 0, len(t.Revisions) - 1
}

// Noun is what a revision is called.
func (t Timeline) Noun() string {
	if t.repository != nil {
		return "commit"
	}
	return "version"
}

// label is a revision's name for progress and for folders.
func (t Timeline) label(revision int) string {
	if name := t.Revisions[revision].Name; t.repository != nil {
		return name[:12]
	}
	return t.Revisions[revision].Name
}

// A version goes into command lines as it is, quoted or not, so it may hold nothing that a shell would act on.
var plainVersion = regexp.MustCompile(`^[\pL\pN][\pL\pN._:/@+=-]*$`)

// Versions makes a timeline of a list, oldest first. An end that is "" is the end of the list that the other is not.
func Versions(list []string, good, bad string) (Timeline, error) {
	if len(list) < 2 || len(list) > mostRevisions {
		return Timeline{}, fmt.Errorf("--versions needs from 2 to %d versions, oldest first", mostRevisions)
	}
	for i, version := range list {
		if utf8.RuneCountInString(version) > 200 || !plainVersion.MatchString(version) {
			return Timeline{}, fmt.Errorf("version %.40q may have only letters and digits, and after the first any of ._:/@+=-", version)
		}
		if slices.Index(list, version) < i {
			return Timeline{}, fmt.Errorf("version %s is listed twice", version)
		}
	}
	first, last := list[0], list[len(list)-1]
	if bad == first || good == last {
		first, last = last, first
	}
	good, bad = cmp.Or(good, first), cmp.Or(bad, last)
	for _, end := range []string{good, bad} {
		if !slices.Contains(list, end) {
			return Timeline{}, fmt.Errorf("%.40q is not among --versions%s", end, strictyaml.Suggest(end, list))
		}
	}
	from, to := slices.Index(list, good), slices.Index(list, bad)
	if from == to {
		return Timeline{}, errors.New("--good and --bad are the same version")
	}
	t := Timeline{SeeksFix: to < from}
	for i, version := range list[min(from, to) : max(from, to)+1] {
		revision := Revision{Name: version}
		if i > 0 {
			revision.parents = []int{i - 1}
		}
		t.Revisions = append(t.Revisions, revision)
	}
	return t, nil
}
