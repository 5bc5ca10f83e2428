// Package testassets finds the models and programs that specs need but that are too large to
// commit. ci/setup installs them, and INFERDIFF_ASSETS names the folder.
package testassets

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/onsi/ginkgo/v2"
)

// Need returns the path of rel, a slash-separated path inside the assets folder. If the asset is
// missing it skips the running spec, or fails it when CI is set, where a skip would go unseen.
func Need(rel string) string {
	ginkgo.GinkgoHelper()
	return need(rel, ginkgo.Skip, ginkgo.Fail)
}

func need(rel string, skip, fail func(message string, callerSkip ...int)) string {
	path, err := locate(rel)
	if err == nil {
		return path
	}
	stop := skip
	if os.Getenv("CI") != "" {
		stop = fail
	}
	stop(fmt.Sprintf("needs the asset %s, which ci/setup installs: %v", rel, err), 1)
	return ""
}

func locate(rel string) (string, error) {
	root := os.Getenv("INFERDIFF_ASSETS")
	if root == "" {
		return "", errors.New("INFERDIFF_ASSETS is not set")
	}
	// go test runs each package in its own folder, so a relative path has no single meaning.
	if !filepath.IsAbs(root) {
		return "", fmt.Errorf("INFERDIFF_ASSETS is %q, not an absolute path", root)
	}
	path := filepath.Join(root, filepath.FromSlash(rel))
	_, err := os.Stat(path)
	return path, err
}
