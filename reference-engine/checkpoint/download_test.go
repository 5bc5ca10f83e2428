package checkpoint_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// partly sends the first bytes of handler's reply and then calls after.
func partly(handler http.HandlerFunc, size int, after http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		handler(whole, r)
		for name, values := range whole.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Next(size))
		_ = http.NewResponseController(w).Flush()
		after(w, r)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func ignoringRange(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Range")
		serving(content)(w, r)
	}
}

var _ = Describe("a download", func() {
	var hub *mockHub
	var weights []byte
	var blob string
	BeforeEach(func() {
		hub = newMockHub(smallModel())
		weights, blob = hub.files[weightsName], hub.inCache("blobs", hub.etag(weightsName))
	})

	leavePart := func(content []byte) { files{blob + ".incomplete": content}.writeTo("") }
	ranges := func() (asked []string) {
		for _, in := range hub.requests(weightsName) {
			asked = append(asked, in.Range)
		}
		return asked
	}
	expectSuccess := func() {
		GinkgoHelper()
		Expect(resolve(repository)).To(Equal(hub.snapshot("")))
		Expect(os.ReadFile(hub.snapshot(weightsName))).To(Equal(weights))
		Expect(filepath.Glob(blob + ".*")).To(BeEmpty())
	}

	It("reports progress for each file, and none once it is cached", func(ctx SpecContext) {
		last := map[string][2]int64{}
		record := func(file string, done, total int64) { last[file] = [2]int64{done, total} }
		Expect(checkpoint.Resolve(ctx, repository, record)).To(Equal(hub.snapshot("")))
		for name, content := range hub.files {
			Expect(last).To(HaveKeyWithValue(name, [2]int64{int64(len(content)), int64(len(content))}))
		}
		clear(last)
		Expect(checkpoint.Resolve(ctx, repository, record)).To(Equal(hub.snapshot("")))
		Expect(last).To(BeEmpty())
	})

	It("keeps its part when cancelled, and resumes from it", func(ctx SpecContext) {
		hub.inject(weightsName, 1, partly(serving(weights), 300, silent))
		cancellable, cancel := context.WithCancel(ctx)
		defer cancel()
		_, err := checkpoint.Resolve(cancellable, repository, func(file string, done, _ int64) {
			if file == weightsName && done == 300 {
				cancel()
			}
		})
		Expect(err).To(And(MatchError(context.Canceled), Not(MatchError(checkpoint.ErrUnavailable))))
		Expect(blob).NotTo(BeAnExistingFile())
		expectSuccess()
		Expect(ranges()).To(Equal([]string{"", "bytes=300-"}))
	})

	DescribeTable("takes up an earlier part", func(part func() []byte, expected ...string) {
		leavePart(part())
		expectSuccess()
		Expect(ranges()).To(HaveExactElements(expected))
	},
		Entry("that is whole", func() []byte { return weights }),
		Entry("that is too long", func() []byte { return slices.Concat(weights, weights) }, ""),
		Entry("that is corrupt", func() []byte { return make([]byte, 300) }, "bytes=300-", ""),
	)

	It("takes up the part of a download that was killed, and then removes it", func() {
		killed := blob + ".inferdiff-killed.incomplete"
		files{killed: weights[:300], blob + ".inferdiff-paused.incomplete": weights[:100]}.writeTo("")
		Expect(os.Chtimes(killed, time.Time{}, time.Now().Add(-time.Hour))).To(Succeed())
		hub.inject(weightsName, 1, func(w http.ResponseWriter, r *http.Request) {
			defer GinkgoRecover()
			Expect(killed).NotTo(BeAnExistingFile())
			serving(weights)(w, r)
		})
		expectSuccess()
		Expect(ranges()).To(Equal([]string{"bytes=300-"}))
	})

	// Once the lock's file is gone, the next download locks another, as one on another machine does on Lustre.
	DescribeTable("is whole though the lock lets in another", func(ctx SpecContext, second func() http.HandlerFunc, outcome OmegaMatcher) {
		began, ended := false, make(chan struct{})
		hub.inject(weightsName, 1, partly(serving(weights), 300, func(w http.ResponseWriter, _ *http.Request) {
			<-ended
			_, _ = w.Write(weights[300:])
		}))
		Expect(checkpoint.Resolve(ctx, repository, func(file string, done, _ int64) {
			if file == weightsName && done > 0 && !began {
				began = true
				defer close(ended)
				Expect(os.RemoveAll(filepath.Join(hub.home, "hub/.locks"))).To(Succeed())
				hub.inject(weightsName, always, second())
				Expect(resolveError(repository)).To(outcome)
			}
		})).To(Equal(hub.snapshot("")))
		Expect(os.ReadFile(hub.snapshot(weightsName))).To(Equal(weights))
		Expect(filepath.Glob(blob + ".*")).To(BeEmpty())
	},
		Entry("that finishes first", func() http.HandlerFunc { return serving(weights) }, Succeed()),
		Entry("that starts over and is sent wrong bytes", func() http.HandlerFunc { return ignoringRange(make([]byte, len(weights))) }, beUnavailable("corrupt")),
	)

	DescribeTable("starts again when the server", func(handler func() http.HandlerFunc, expected ...string) {
		leavePart(weights[:300])
		hub.inject(weightsName, 1, handler())
		expectSuccess()
		Expect(ranges()).To(Equal(expected))
	},
		Entry("ignores the range", func() http.HandlerFunc { return ignoringRange(weights) }, "bytes=300-"),
		Entry("refuses the range", func() http.HandlerFunc { return refusing(416, "") }, "bytes=300-", ""),
		Entry("sends another range", func() http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				r.Header.Set("Range", "bytes=200-")
				serving(weights)(w, r)
			}
		}, "bytes=300-", ""),
	)

	It("survives any number of dropped connections while it advances", func() {
		hub.inject(weightsName, 10, partly(serving(weights), 100, hangUp))
		expectSuccess()
		Expect(ranges()).To(And(HaveLen(11), ContainElement("bytes=1000-")))
	})

	It("gives up when it does not advance, keeping its part", func() {
		hub.inject(weightsName, always, partly(ignoringRange(weights), 100, hangUp))
		Expect(resolveError(repository)).To(beUnavailable(`"model.safetensors": the connection broke`))
		Expect(ranges()).To(HaveLen(5))
		Expect(os.ReadFile(blob + ".inferdiff-paused.incomplete")).To(Equal(weights[:100]))
	})

	It("resumes after a stall", func() {
		GinkgoT().Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.5")
		hub.inject(weightsName, 1, partly(serving(weights), 100, silent))
		expectSuccess()
		Expect(ranges()).To(ContainElement("bytes=100-"))
	})

	It("names the timeout when the hub stays silent", func() {
		GinkgoT().Setenv("HF_HUB_ETAG_TIMEOUT", "0.02")
		hub.inject("", always, silent)
		Expect(resolveError(repository)).To(beUnavailable("no data for 20ms"))
	})

	It("reports a hub that hangs up, and that nothing is cached", func() {
		hub.inject("", always, hangUp)
		Expect(resolveError(repository)).To(And(beUnavailable("cannot reach 127.0.0.1"), beUnavailable(`no copy of revision "main"`)))
	})

	It("waits as long as a busy hub asks", func() {
		hub.inject("/revision/", 1, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		hub.inject(weightsName, 2, refusing(502, ""))
		start := time.Now()
		expectSuccess()
		Expect(time.Since(start)).To(BeNumerically(">=", time.Second))
	})

	DescribeTable("waits for the hub's quota only if it is spent", func(quota, comparison string) {
		hub.inject("/revision/", 1, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("RateLimit", quota)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		start := time.Now()
		expectSuccess()
		Expect(time.Since(start)).To(BeNumerically(comparison, 2*time.Second))
	}, Entry(nil, `"api";r=0;t=1`, ">="), Entry(nil, `"api";r=10;t=30`, "<"))

	It("says how to get a file that is too large for plain HTTP", func() {
		entry := map[string]any{"type": "file", "path": "huge.gguf", "size": int64(51e9), "lfs": map[string]any{"oid": hub.etag(weightsName)}}
		hub.inject("/tree/", always, serving(toJSON([]any{entry})))
		hub.inject("huge.gguf", always, refusing(400, ""))
		Expect(resolveError(repository)).To(beUnavailable("fetch it with `hf download`"))
	})

	DescribeTable("keeps nothing of a file whose hash is wrong", func(name string) {
		hub.inject(name, always, serving(make([]byte, len(hub.files[name]))))
		Expect(resolveError(repository)).To(beUnavailable("the download is corrupt"))
		Expect(filepath.Glob(hub.inCache("blobs", hub.etag(name)+"*"))).To(BeEmpty())
		Expect(hub.requests("/" + name)).To(HaveLen(1))
	}, Entry("large", weightsName), Entry("small", "tokenizer.json"))

	It("keeps its part when offered something of another size", func() {
		leavePart(weights[:300])
		hub.inject(weightsName, always, ignoringRange([]byte("<html>")))
		Expect(resolveError(repository)).To(beUnavailable(fmt.Sprint("offers 6 bytes but lists the file at ", len(weights))))
		Expect(os.ReadFile(blob + ".incomplete")).To(Equal(weights[:300]))
	})

	It("stops a body that goes on past the listed size", func() {
		hub.inject(weightsName, always, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1<<16)) })
		Expect(resolveError(repository)).To(beUnavailable("sent more than"))
	})

	It("reports a cache that cannot be written", func() {
		files{"hub/.locks": nil}.writeTo(hub.home)
		Expect(resolveError(repository)).To(beUnavailable("cannot use the cache"))
	})

	It("waits for huggingface_hub's lock and uses what its holder fetched", func(ctx SpecContext) {
		lockPath := filepath.Join(hub.home, "hub/.locks/models--acme--tiny", hub.etag(weightsName)+".lock")
		files{lockPath: nil}.writeTo("")
		leavePart(weights[:300])
		lock := flock.New(lockPath)
		Expect(lock.TryLock()).To(BeTrue())
		Expect(checkpoint.Resolve(ctx, repository, func(file string, done, _ int64) {
			if file == weightsName && lock.Locked() {
				Expect(done).To(BeEquivalentTo(300))
				files{blob: weights}.writeTo("")
				Expect(lock.Unlock()).To(Succeed())
			}
		})).To(Equal(hub.snapshot("")))
		Expect(ranges()).To(BeEmpty())
		Expect(os.ReadFile(hub.snapshot(weightsName))).To(Equal(weights))
	})

	It("happens once for concurrent callers", func() {
		var group errgroup.Group
		for range 4 {
			group.Go(func() error { return resolveError(repository) })
		}
		Expect(group.Wait()).To(Succeed())
		Expect(hub.downloaded()).To(HaveLen(len(hub.files)))
	})

	Context("redirected to a file server", func() {
		var fileServer *recorder
		BeforeEach(func() {
			GinkgoT().Setenv("HF_TOKEN", "secret")
			routes := http.NewServeMux()
			routes.Handle("/file", serving(weights))
			routes.Handle("/expired", refusing(403, ""))
			fileServer = newRecorder(routes)
		})
		redirect := func(path string) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("X-Linked-Etag", `"`+hub.etag(weightsName)+`"`)
				http.Redirect(w, r, fileServer.URL+path, http.StatusFound)
			}
		}

		It("passes on the range but not the token", func() {
			leavePart(weights[:300])
			hub.inject(weightsName, always, redirect("/file"))
			expectSuccess()
			Expect(hub.requests("")).To(HaveEach(HaveField("Authorization", "Bearer secret")))
			Expect(fileServer.requests("")).To(Equal([]request{{Method: "GET", Path: "/file", Range: "bytes=300-"}}))
		})

		It("gets a new link when one has expired", func() {
			hub.inject(weightsName, 1, redirect("/expired"))
			expectSuccess()
		})

		It("takes a hash that the file list hides from the redirect", func() {
			hub.hidesHashes = true
			hub.inject(weightsName, always, redirect("/file"))
			expectSuccess()
			Expect(blob).To(BeARegularFile())
			Expect(hub.inCache("trees")).NotTo(BeAnExistingFile())
		})
	})

	It("keeps the token on a redirect within the hub, as for a renamed repository", func() {
		GinkgoT().Setenv("HF_TOKEN", "secret")
		moved := http.RedirectHandler("/api/models/acme/tiny/revision/moved", http.StatusTemporaryRedirect)
		hub.inject("/revision/", 1, moved.ServeHTTP)
		expectSuccess()
		Expect(hub.requests("moved")).To(ConsistOf(HaveField("Authorization", "Bearer secret")))
	})

	It("is refused when the hub gives no hash at all", func() {
		hub.hidesHashes = true
		hub.inject(weightsName, always, serving(weights))
		Expect(resolveError(repository)).To(beUnavailable("gives no hash"))
	})
})
