package client_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/wire/client"
)

var _ = Describe("Chat", func() {
	echo := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}

	DescribeTable("sends exact bytes, with a length and no compression", func(ctx SpecContext, body, accept string) {
		seen := make(chan *http.Request, 1)
		response := connect(client.Options{}, func(w http.ResponseWriter, r *http.Request) {
			seen <- r.Clone(ctx)
			echo(w, r)
		}).Chat(ctx, []byte(body))

		Expect(string(response.Body)).To(Equal(body))
		request := <-seen
		Expect(request.Method + " " + request.RequestURI).To(Equal("POST /v1/chat/completions"))
		Expect(request.ContentLength).To(BeEquivalentTo(len(body)))
		Expect(request.Header.Get("Accept")).To(Equal(accept))
		Expect(request.Header.Get("Content-Type")).To(Equal("application/json"))
		Expect(request.Header.Get("Accept-Encoding")).To(Equal("identity"))
		Expect(request.Header).NotTo(HaveKey("Authorization"))
	},
		Entry("what the library would drop or refuse", `{"z":"<&>`+"\xff"+`", "model":"o1","logprobs":true,"temperature":0}`, "application/json"),
		Entry("a stream", `{"tools":[{"stream":false}], "stream": true}`, "text/event-stream"),
		Entry("no JSON at all", `{"messages":`, "application/json"),
	)

	DescribeTable("records the whole reply, whatever the library makes of it", func(ctx SpecContext, status int, body string) {
		server := connect(client.Options{}, answer(status, body))
		for _, request := range []string{plainRequest, streamRequest} {
			response := server.Chat(ctx, []byte(request))
			Expect(response.Failure).NotTo(HaveOccurred())
			Expect(response.Status).To(Equal(status))
			Expect(string(response.Body)).To(Equal(body))
		}
	},
		Entry("NaN, invalid UTF-8 and trailing junk", 200, ` {"a":NaN,"b":"`+"\xff"+`"}`+strings.Repeat("junk", 1e4)),
		Entry("more comments than the library allows", 200, strings.Repeat(": ping\n\n", 2000)+chunk+done),
		Entry("events after [DONE]", 200, done+strings.Repeat(chunk, 500)),
		Entry("a string error in a stream", 200, ":\n\n"+`data: {"error": "no"}`+"\n\n"+strings.Repeat(chunk, 500)),
		Entry("an empty body", 200, ""),
		Entry("an error page", 502, "<html>Bad Gateway</html>"),
	)

	It("keeps concurrent calls apart", func(ctx SpecContext) {
		server := connect(client.Options{}, echo)
		var calls sync.WaitGroup
		for i := range 32 {
			calls.Go(func() {
				defer GinkgoRecover()
				body := fmt.Sprintf(`{"seed":%d,"stream":%t}`, i, i%2 == 0)
				Expect(string(server.Chat(ctx, []byte(body)).Body)).To(Equal(body))
			})
		}
		calls.Wait()
	})

	It("times the first byte of the body, and allows silence before it", func(ctx SpecContext) {
		response := connect(client.Options{Silence: 250 * time.Millisecond}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			flush(w, "")
			time.Sleep(300 * time.Millisecond)
			flush(w, chunk+done)
		}).Chat(ctx, []byte(streamRequest))
		Expect(response.Failure).NotTo(HaveOccurred())
		Expect(response.ContentType).To(Equal("text/event-stream"))
		Expect(response.FirstByte).To(And(BeNumerically(">=", 300*time.Millisecond), BeNumerically("<=", response.Elapsed)))
	})

	It("never reuses a connection, so none can be stale", func(ctx SpecContext) {
		var connections atomic.Int32
		server := httptest.NewUnstartedServer(answer(200, plainReply))
		server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
			connections.Add(1)
			return ctx
		}
		server.Start()
		defer server.Close()
		made := newClient(client.Options{URL: server.URL})
		for _, request := range []string{streamRequest, plainRequest, plainRequest} {
			Expect(made.Chat(ctx, []byte(request)).Failure).NotTo(HaveOccurred())
		}
		Expect(connections.Load()).To(BeEquivalentTo(3))
	})

	Describe("with a broken server", func() {
		after := func(text string, then http.HandlerFunc) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				flush(w, text)
				then(w, r)
			}
		}
		forEver := func(text string, pause time.Duration) http.HandlerFunc {
			return after("", func(w http.ResponseWriter, r *http.Request) {
				for r.Context().Err() == nil {
					flush(w, text)
					time.Sleep(pause)
				}
			})
		}

		DescribeTable("ends, names the cause and keeps what arrived",
			func(ctx SpecContext, options client.Options, handler http.HandlerFunc, want OmegaMatcher, kept string) {
				response := connect(options, handler).Chat(ctx, []byte(streamRequest))
				Expect(response.Failure).To(want)
				Expect(string(response.Body)).To(HavePrefix(kept))
			},
			Entry("no reply", client.Options{Timeout: 400 * time.Millisecond}, http.HandlerFunc(hang),
				failure(client.Timeout, "request timeout of 400ms"), ""),
			Entry("a stall", client.Options{Silence: 100 * time.Millisecond}, after(chunk, hang),
				failure(client.Timeout, "silence limit of 100ms"), chunk),
			Entry("a drip", client.Options{Timeout: 800 * time.Millisecond, Silence: 500 * time.Millisecond}, forEver(":\n", 5*time.Millisecond),
				failure(client.Timeout, "request timeout of 800ms"), ":\n:\n"),
			Entry("an endless stream", client.Options{MaxReplyBytes: 4096}, forEver(chunk, 0),
				failure(client.TooLarge, "reply size limit of 4.0 KiB"), chunk),
			Entry("a hang-up", client.Options{}, http.HandlerFunc(hangUp), failure(client.Dropped, "no HTTP reply"), ""),
			Entry("a crash in mid-stream", client.Options{}, after(chunk, hangUp),
				failure(client.Dropped, fmt.Sprintf("broke after %d bytes", len(chunk))), chunk),
			Entry("a crash after [DONE], which is no failure", client.Options{}, after(chunk+done, hangUp), BeNil(), chunk+done),
			Entry("a stall after [DONE], which is no failure", client.Options{}, after(chunk+done, hang), BeNil(), chunk+done),
		)

		It("stops an endless line at the size limit exactly", func(ctx SpecContext) {
			server := connect(client.Options{MaxReplyBytes: 1 << 20}, forEver(strings.Repeat(" ", 1<<16), 0))
			for _, request := range []string{plainRequest, streamRequest} {
				response := server.Chat(ctx, []byte(request))
				Expect(response.Failure).To(failure(client.TooLarge, "1.0 MiB"))
				Expect(response.Body).To(HaveLen(1 << 20))
			}
			fits := connect(client.Options{MaxReplyBytes: 2}, answer(200, "{}"))
			Expect(fits.Chat(ctx, []byte(plainRequest)).Failure).NotTo(HaveOccurred())
		})

		It("sees a body that is shorter than its length", func(ctx SpecContext) {
			response := connect(client.Options{}, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Length", "100")
				after(`{"choi`, hangUp)(w, r)
			}).Chat(ctx, []byte(plainRequest))
			Expect(response.Failure).To(failure(client.Dropped, "broke after 6 bytes"))
		})

		It("quotes a reply that is not HTTP harmlessly", func(ctx SpecContext) {
			response := connect(client.Options{}, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				connection, _, _ := http.NewResponseController(w).Hijack()
				fmt.Fprint(connection, "\x1b[2JHELLO\r\n")
				_ = connection.Close()
			}).Chat(ctx, []byte(plainRequest))
			Expect(response.Failure).To(failure(client.Dropped, "HELLO"))
			Expect(response.Failure.Message).NotTo(ContainSubstring("\x1b"))
		})

		It("tells the ways of never connecting apart", func(ctx SpecContext) {
			failureAt := func(url string) *client.Failure {
				return newClient(client.Options{URL: url}).Chat(ctx, []byte(plainRequest)).Failure
			}
			plain := serve(answer(200, plainReply))
			Expect(failureAt("https://" + plain.Listener.Addr().String())).To(failure(client.Unreachable, "use http://"))
			plain.Close()
			Expect(failureAt(plain.URL)).To(failure(client.Unreachable, "cannot connect to "+plain.URL+": connection refused"))

			untrusted := httptest.NewUnstartedServer(answer(200, plainReply))
			untrusted.Config.ErrorLog = log.New(GinkgoWriter, "", 0)
			untrusted.StartTLS()
			defer untrusted.Close()
			Expect(failureAt(untrusted.URL)).To(failure(client.Unreachable, "certificate"))
		})

		It("reports a redirect and does not follow it", func(ctx SpecContext) {
			var visited atomic.Bool
			elsewhere := serve(func(http.ResponseWriter, *http.Request) { visited.Store(true) })
			response := connect(client.Options{}, http.RedirectHandler(elsewhere.URL+"/v1?token=hunter2", http.StatusTemporaryRedirect).ServeHTTP).Chat(ctx, []byte(plainRequest))
			Expect(response.Failure).To(failure(client.Redirected, `"`+elsewhere.URL+`/v1" (HTTP 307)`))
			Expect(visited.Load()).To(BeFalse())
		})
	})

	It("closes the connection when canceled", func(spec SpecContext) {
		ctx, cancel := context.WithCancel(spec)
		defer cancel()
		closed := make(chan struct{})
		response := connect(client.Options{}, func(w http.ResponseWriter, r *http.Request) {
			flush(w, chunk)
			cancel()
			hang(w, r)
			close(closed)
		}).Chat(ctx, []byte(streamRequest))
		Expect(response.Failure).To(failure(client.Canceled, "canceled"))
		Eventually(closed, "5s").Should(BeClosed())
	})
})
