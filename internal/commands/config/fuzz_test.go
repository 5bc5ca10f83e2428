package config_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/commands/config"
)

func FuzzLoad(f *testing.F) {
	f.Add([]byte("format: 1\ntargets:\n  a: {url: 'https://u:p@host.invalid:1/v1?k=v', api_key_env: K, kv_cache: f16, known_failing: ~/k}\n"))
	f.Add([]byte("targets:\n  b: {launch: [serve, {port}], env: {A: 1}, dir: d, ready: {path: /, timeout: 1s}}\n  c: {launch: serve, url: ':1'}\n"))
	path := filepath.Join(f.TempDir(), config.Name)
	f.Fuzz(func(t *testing.T, text []byte) {
		g := NewWithT(t)
		// Some file systems wait for the disk when a file is overwritten.
		g.Expect(os.RemoveAll(path)).To(Succeed())
		g.Expect(os.WriteFile(path, text, 0o600)).To(Succeed())
		file, err := config.Load(path)
		if err != nil {
			g.Expect(err).To(MatchError(HavePrefix(path + ":")))
			return
		}
		for _, target := range file.Targets {
			g.Expect(file.Lookup(target.Name)).To(BeIdenticalTo(target))
			g.Expect(filepath.Base(target.Name)).To(Equal(target.Name))
			if target.Launch != nil {
				g.Expect(target.URL).To(BeEmpty())
				g.Expect(target.Launch.Words).NotTo(BeEmpty())
			} else {
				g.Expect(target.Server).To(MatchRegexp(`^https?://[^/@?]+(/[^?]*)?$`), "credentials must not be shown")
			}
		}
	})
}
