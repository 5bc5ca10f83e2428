package e2e_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/system/launch"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

type object = map[string]any

// WebDriver's names of keys.
const tab, enter, space = "\ue004", "\ue007", " "

// browser is the URL of a WebDriver session with headless Chromium.
type browser string

func newBrowser(ctx context.Context) browser {
	root := testassets.Need("chromium")
	libraries, _ := filepath.Glob(root + "/usr/lib/*-linux-gnu") // The pattern is well formed.
	for _, folder := range libraries {
		libraries = append(libraries, folder+"/pulseaudio")
	}
	driver, err := launch.Command{
		Words: []string{root + "/usr/bin/chromedriver", "--port=" + launch.Port}, ReadyPath: "/status",
		Env: append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(append(libraries, root+"/usr/lib/chromium"), ":")),
	}.Start(ctx, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(driver.Stop)
	flags := strings.Fields("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --window-size=1200,1100")
	if os.Getuid() == 0 {
		flags = append(flags, "--no-sandbox") // Chromium does not start as root otherwise.
	}
	sessions := browser(driver.URL() + "/session")
	return sessions + "/" + browser(sessions.send(ctx, "", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions": object{"binary": root + "/usr/lib/chromium/chromium", "args": flags}, "goog:loggingPrefs": object{"browser": "ALL"},
	}}}).Get("sessionId").Str)
}

func (b browser) send(ctx context.Context, path string, body object) gjson.Result {
	GinkgoHelper()
	data, err := json.Marshal(body)
	Expect(err).NotTo(HaveOccurred())
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(b)+path, bytes.NewReader(data))
	Expect(err).NotTo(HaveOccurred())
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	data, err = io.ReadAll(response.Body)
	Expect(response.Body.Close(), err).To(Succeed())
	Expect(response.StatusCode).To(Equal(http.StatusOK), string(data))
	return gjson.GetBytes(data, "value")
}

func (b browser) devTools(ctx context.Context, command string, parameters object) gjson.Result {
	return b.send(ctx, "/goog/cdp/execute", object{"cmd": command, "params": parameters})
}

func (b browser) open(ctx context.Context, path, scheme string) {
	b.devTools(ctx, "Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}})
	b.send(ctx, "/url", object{"url": "file://" + path})
}

func (b browser) value(ctx context.Context, expression string) any {
	return b.send(ctx, "/execute/sync", object{"script": "return " + expression, "args": []any{}}).Value()
}

func (b browser) press(ctx context.Context, key string) {
	b.send(ctx, "/actions", object{"actions": []object{{"type": "key", "id": "keys", "actions": []object{{"type": "keyDown", "value": key}, {"type": "keyUp", "value": key}}}}})
}

// tabTo presses Tab until what has the focus matches a selector.
func (b browser) tabTo(ctx context.Context, selector string) {
	GinkgoHelper()
	Eventually(ctx, func() any {
		b.press(ctx, tab)
		return b.value(ctx, "document.activeElement.matches('"+selector+"')")
	}, "30s").Should(BeTrue())
}

// keepScreenshot saves one if INFERDIFF_KEEP_SCREENSHOTS names a folder.
func (b browser) keepScreenshot(ctx context.Context, name string) {
	if dir := os.Getenv("INFERDIFF_KEEP_SCREENSHOTS"); dir != "" {
		picture, err := base64.StdEncoding.DecodeString(b.devTools(ctx, "Page.captureScreenshot", object{}).Get("data").Str)
		Expect(os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600), err).To(Succeed())
	}
}
