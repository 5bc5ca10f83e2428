package bisect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// repository is the user's, which is only ever read.
type repository struct{ dir string }

// environment is ours, less what would point git at the user's checkout, as it does in a hook.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}, name)
	})
}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...)
	command.Env = environment()
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.Error()))
	}
	return strings.TrimSpace(string(output)), err
}

// Commits makes a timeline of the commits between two in a repository, whichever is the older.
func Commits(ctx context.Context, dir, good, bad string, firstParent bool) (Timeline, error) {
	gitDir, err := git(ctx, dir, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return Timeline{}, fmt.Errorf("--repo %s: %w", dir, err)
	}
	ends := []string{good, bad}
	for i, name := range ends {
		if ends[i], err = git(ctx, dir, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}"); err != nil {
			return Timeline{}, fmt.Errorf("%s has no commit %.60q", dir, name)
		}
	}
	if ends[0] == ends[1] {
		return Timeline{}, errors.New("--good and --bad are the same commit")
	}
	t := Timeline{repository: &repository{gitDir}}
	switch base, _ := git(ctx, dir, "merge-base", ends[0], ends[1]); base {
	case ends[0]:
	case ends[1]:
		t.SeeksFix, ends = true, []string{ends[1], ends[0]}
	case "":
		return Timeline{}, fmt.Errorf("%s and %s have no history in common; if the clone is shallow, fetch the rest", good, bad)
	default:
		return Timeline{}, fmt.Errorf("neither of %s and %s descends from the other; they part at %.12s, so use that as one end", good, bad, base)
	}
	list := []string{"rev-list", "--no-commit-header", "--format=%H%x00%P%x00%s"}
	oldest, err := git(ctx, dir, append(list, "--max-count=1", ends[0], "--")...)
	if err != nil {
		return Timeline{}, err
	}
	if firstParent {
		list = append(list, "--first-parent")
	}
	if t.SeeksFix {
		// A branch from before the fault never had it, and would look like its fix.
		list = append(list, "--ancestry-path")
	}
	rest, err := git(ctx, dir, append(list, "--topo-order", "--reverse", ends[0]+".."+ends[1], "--")...)
	if err != nil {
		return Timeline{}, err
	}
	indexes := map[string]int{}
	for line := range strings.SplitSeq(oldest+"\n"+rest, "\n") {
		hash, line, _ := strings.Cut(line, "\x00")
		parents, subject, _ := strings.Cut(line, "\x00")
		revision := Revision{Name: hash, Subject: subject}
		for parent := range strings.FieldsSeq(parents) {
			if index, within := indexes[parent]; within {
				revision.parents = append(revision.parents, index)
			}
		}
		indexes[hash], t.Revisions = len(t.Revisions), append(t.Revisions, revision)
	}
	if len(t.Revisions) > mostRevisions {
		return Timeline{}, fmt.Errorf("%d commits are more than the limit of %d; narrow the range, or pass --first-parent", len(t.Revisions), mostRevisions)
	}
	return t, nil
}

// addClone makes a clone that borrows the repository's objects. Unlike `git worktree add`, that leaves nothing
// behind in the user's repository if we are killed.
func (r *repository) addClone(ctx context.Context, dir string) error {
	if _, err := git(ctx, r.dir, "clone", "--quiet", "--shared", "--no-checkout", "--origin", "origin", "--", r.dir, dir); err != nil {
		return err
	}
	// Submodules may be given relative to it.
	if url, _ := git(ctx, r.dir, "config", "remote.origin.url"); url != "" {
		_, err := git(ctx, dir, "config", "--", "remote.origin.url", url)
		return err
	}
	return nil
}

// checkOut keeps the files that git ignores, so that builds can be incremental.
func checkOut(ctx context.Context, clone, commit string) error {
	if _, err := git(ctx, clone, "checkout", "--quiet", "--force", "--detach", commit); err != nil {
		return err
	}
	_, err := git(ctx, clone, "clean", "--quiet", "--force", "-d")
	return err
}
