package hub

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const fuzzCache = "/cache"

// FuzzID checks that no id leads out of its repository's folder.
func FuzzID(f *testing.F) {
	f.Add("owner/name:Q4_K_M@refs/pr/1")
	f.Add("https://hf.co/owner/na.me/sub/file.GGUF@v1")
	f.Add("owner/name@../up")
	f.Fuzz(func(t *testing.T, name string) {
		id, err := ParseID(name, fs.ErrNotExist)
		if err != nil {
			return
		}
		g, snapshot := NewWithT(t), Snapshot{cache: fuzzCache, repository: id.repository}
		g.Expect(filepath.Dir(snapshot.inCache())).To(Equal(fuzzCache))
		g.Expect(snapshot.inCache("refs", id.revision)).To(Equal(snapshot.inCache("refs") + "/" + id.revision))
		g.Expect(name).To(ContainSubstring(id.repository.Owner + "/" + id.repository.Name))
	})
}

// FuzzListing checks that a hub's list names only places in the cache, and a next page only on that hub.
func FuzzListing(f *testing.F) {
	f.Add(`[{"type":"file","path":"a/b.json","size":1,"oid":"`+strings.Repeat("a", 40)+`"},{"type":"directory","path":"a"}]`, `<https://other.invalid/a?cursor=1>; rel="next"`)
	f.Add(`[{"type":"file","path":"m.gguf","size":9,"lfs":{"oid":"../b"}},{"type":"file","path":"../c"}]`, "")
	f.Fuzz(func(t *testing.T, body, link string) {
		g, current := NewWithT(t), &url.URL{Scheme: "https", Host: "hub.invalid", Path: "/tree", RawQuery: "recursive=true"}
		if next, err := nextPage(current, http.Header{"Link": {link}}); err == nil && next != nil {
			g.Expect(next.String()).To(And(MatchRegexp(`^https://hub\.invalid/tree(\?|$)`), Not(Equal(current.String()))))
		}
		var page []treeEntry
		snapshot := Snapshot{cache: fuzzCache, Commit: "commit", Files: map[string]File{}}
		if json.Unmarshal([]byte(body), &page) == nil {
			_ = snapshot.addPage(page) // What it took before a refusal must be sound too.
		}
		for name, file := range snapshot.Files {
			g.Expect(snapshot.Path(name)).To(Equal(snapshot.Path("") + "/" + name))
			g.Expect(file.Hash()).To(MatchRegexp(`^[0-9a-f]*$`))
			g.Expect(file.Size).To(BeNumerically(">=", 0))
		}
	})
}
