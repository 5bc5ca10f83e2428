package wire

import (
	"regexp"
	"strings"
)

var apiVersion = regexp.MustCompile(`/v\d+$`)

// RouteURL returns the URL of a path on the server whose API hangs from a URL such as http://host/prefix/v1.
// It cannot name another host, as a slash always follows the server's own address.
func RouteURL(api, path string) string {
	root := apiVersion.ReplaceAllString(api, "")
	// Where the API has no version in its URL, its routes hang from the URL itself.
	if rest, ofAPI := strings.CutPrefix(path, "/v1/"); ofAPI && root == api {
		return api + "/" + rest
	}
	// A host can be named like a version.
	if strings.HasSuffix(root, ":/") {
		root = api
	}
	return root + "/" + strings.TrimPrefix(path, "/")
}
