package e2e_test

import (
	"context"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

var _ = Describe("The HTML report, in Chromium,", Label("nightly"), func() {
	var b browser
	var dir, page string
	BeforeEach(func(ctx context.Context) {
		b, dir = newBrowser(ctx), GinkgoT().TempDir()
		page = filepath.Join(dir, "report.html")
	})
	AfterEach(func(ctx context.Context) {
		Expect(b.value(ctx, "performance.getEntriesByType('resource').length")).To(BeZero())
		Expect(b.send(ctx, "/se/log", object{"type": "browser"}).Array()).To(BeEmpty())
	})
	// nights runs the same target with each of the flags in turn.
	nights := func(ctx context.Context, flags ...string) {
		for i, flag := range flags {
			write(dir, "inferdiff.yaml", fmt.Sprintf("targets: {my-server: {weights: canary, launch: '%s serve --weights canary --port {port} %s'}}", program, flag))
			executeIn(ctx, dir, program, "run", "my-server", "--filter", "fidelity/short", "--filter", "eos-overrun/easy", "--out", fmt.Sprint("nights/", i))
		}
		Expect(executeIn(ctx, dir, program, "report", "nights", "--html", page).Code).To(Equal(1))
	}

	It("works from the keyboard, in light and dark", func(ctx context.Context) {
		nights(ctx, "--fault hidden-penalty")
		b.open(ctx, page, "dark")
		dark := b.value(ctx, "getComputedStyle(document.body).backgroundColor")
		b.keepScreenshot(ctx, "dark")
		b.open(ctx, page, "light")
		Expect(b.value(ctx, "getComputedStyle(document.body).backgroundColor")).To(And(Equal("rgb(255, 255, 255)"), Not(Equal(dark))))
		b.keepScreenshot(ctx, "light")

		const shownRows = "[...document.querySelectorAll('.cases tbody tr')].filter(row => row.offsetHeight).length"
		Expect(b.value(ctx, shownRows)).To(BeNumerically("<", 3))
		b.tabTo(ctx, "#troubled")
		b.press(ctx, space)
		Expect(b.value(ctx, shownRows)).To(BeEquivalentTo(3))
		b.tabTo(ctx, "a.fail")
		b.press(ctx, enter)
		Expect(b.value(ctx, "document.activeElement.id")).To(Equal("finding-1"))
		b.tabTo(ctx, "button")
		b.press(ctx, enter)
		Eventually(b.value).WithArguments(ctx, "document.activeElement.textContent").WithTimeout(time.Minute).Should(Equal("Copied"))
		Expect(b.value(ctx, "getSelection().toString()")).To(ContainSubstring(" run my-server "))
		b.tabTo(ctx, "section .raw summary")
		b.press(ctx, enter)
		Expect(b.value(ctx, "document.activeElement.parentNode.innerText")).To(ContainSubstring(`"messages"`))
	})

	It("marks the first bad night, and fits a narrow window", func(ctx context.Context) {
		nights(ctx, "", "", "--fault eos-in-bonus", "--fault eos-in-bonus")
		b.open(ctx, page, "light")
		b.keepScreenshot(ctx, "trend")
		Expect(b.value(ctx, "document.querySelector('.trend b').parentNode.cellIndex")).To(BeEquivalentTo(3))
		b.send(ctx, "/window/rect", object{"width": 500, "height": 900})
		Expect(b.value(ctx, "document.documentElement.scrollWidth <= innerWidth")).To(BeTrue())
	})

	It("shows a server's markup as text", func(ctx context.Context) {
		const markup = `</pre><img src=x onerror="document.title='taken'"><|im_end|>`
		run(ctx, mockserver.Start(mockserver.Script{Say: func(string) string { return markup }}).URL, "--filter", "greedy-determinism/repeat", "--html", page)
		b.open(ctx, page, "light")
		Expect(b.value(ctx, "[document.title, document.images.length, document.body.innerText]")).To(HaveExactElements("inferdiff: fail", 0.0, ContainSubstring(markup)))
	})

	It("puts the prompt first, and then two replies side by side with their difference in sight", func(ctx context.Context) {
		write(dir, "twice.yaml", "name: twice\nsteps: [{repeat: 2, request: {messages: [{role: user, content: Hi}], temperature: 0}}]\nchecks: [deterministic]")
		var asked atomic.Int32
		server := mockserver.Start(mockserver.Script{Say: func(string) string { return map[bool]string{true: "a b", false: "a \u200b b"}[asked.Add(1)%2 == 0] }})
		run(ctx, server.URL, "--scenarios", filepath.Join(dir, "twice.yaml"), "--declare", "bit_deterministic", "--html", page)
		b.open(ctx, page, "dark")
		b.keepScreenshot(ctx, "diff")
		Expect(b.value(ctx, "[...document.querySelectorAll('h4')].slice(0, 2).map(h => h.innerText)")).To(HaveExactElements("Prompt", "Reply"))
		Expect(b.value(ctx, "document.querySelector('.ours').offsetTop == document.querySelector('.theirs').offsetTop")).To(BeTrue())
		Expect(b.value(ctx, "document.querySelector('.reply mark').innerText")).To(And(ContainSubstring(`\u200b`), ContainSubstring("·")))
	})

	It("stays small for a file of requests", func(ctx context.Context) {
		sendTraffic(ctx, dir, 4_000)
		b.open(ctx, page, "light")
		b.keepScreenshot(ctx, "traffic")
		AddReportEntry("milliseconds to open", b.value(ctx, "performance.getEntriesByType('navigation')[0].domComplete"))
		Expect(b.value(ctx, "document.querySelectorAll('*').length")).To(BeNumerically("<", 500))
	})
})
