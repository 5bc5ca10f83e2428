package hub_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/hub"
)

// Transfers are tested through checkpoint.Resolve, against a mock hub.
func TestHub(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "hub")
}

var _ = Describe("SettingsFromEnvironment", func() {
	var home string
	BeforeEach(func() {
		for _, pair := range os.Environ() {
			name, _, _ := strings.Cut(pair, "=")
			for _, prefix := range []string{"HF_", "HUGGING", "TRANSFORMERS_", "XDG_"} {
				if strings.HasPrefix(name, prefix) {
					GinkgoT().Setenv(name, "")
				}
			}
		}
		home = GinkgoT().TempDir()
		GinkgoT().Setenv("HOME", home)
	})

	read := func(environment string) (hub.Settings, error) {
		for pair := range strings.FieldsSeq(environment) {
			name, value, _ := strings.Cut(pair, "=")
			GinkgoT().Setenv(name, value)
		}
		return hub.SettingsFromEnvironment()
	}

	It("has huggingface_hub's defaults", func() {
		Expect(read("")).To(And(
			HaveField("Endpoint.String()", "https://huggingface.co"), HaveField("Token", ""), HaveField("Offline", false),
			HaveField("MetadataTimeout", 10*time.Second), HaveField("DownloadTimeout", 10*time.Second)))
	})

	DescribeTable("finds the cache", func(environment, expected string) {
		Expect(read(environment)).To(HaveField("Cache", filepath.Join(home, expected)))
	},
		Entry(nil, "", ".cache/huggingface/hub"),
		Entry(nil, "XDG_CACHE_HOME=~/a", "a/huggingface/hub"),
		Entry(nil, "XDG_CACHE_HOME=~/a HF_HOME=$HOME/b", "b/hub"),
		Entry(nil, "HF_HOME=~/b HUGGINGFACE_HUB_CACHE=~/c", "c"),
		Entry(nil, "HUGGINGFACE_HUB_CACHE=~/c HF_HUB_CACHE=~/$HF_UNSET", "$HF_UNSET"),
	)

	DescribeTable("finds the token", func(environment, expected string) {
		Expect(os.WriteFile(filepath.Join(home, "token"), []byte("standard\n"), 0o600)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(home, "other"), []byte("other"), 0o600)).To(Succeed())
		Expect(read("HF_HOME=~ " + environment)).To(HaveField("Token", expected))
	},
		Entry(nil, "", "standard"),
		Entry(nil, "HF_TOKEN_PATH=~/other", "other"),
		Entry(nil, "HUGGING_FACE_HUB_TOKEN=old", "old"),
		Entry(nil, "HUGGING_FACE_HUB_TOKEN=old HF_TOKEN=new", "new"),
		Entry(nil, "HF_TOKEN=new HF_HUB_DISABLE_IMPLICIT_TOKEN=1", ""),
	)

	DescribeTable("reads a token file that was saved", func(content string) {
		Expect(os.WriteFile(filepath.Join(home, "token"), []byte(content), 0o600)).To(Succeed())
		Expect(read("HF_HOME=~")).To(HaveField("Token", "hf"))
	},
		Entry("by Notepad", "\uFEFFhf\r\n"),
		Entry("by PowerShell", "\xff\xfeh\x00f\x00\r\x00\n\x00"),
	)

	DescribeTable("reads", func(environment, field string, expected any) {
		Expect(read(environment)).To(HaveField(field, expected))
	},
		Entry(nil, "HF_HUB_OFFLINE=yes", "Offline", true),
		Entry(nil, "HF_HUB_OFFLINE=0", "Offline", false),
		Entry(nil, "TRANSFORMERS_OFFLINE=1", "Offline", true),
		Entry(nil, "HF_ENDPOINT=http://127.0.0.1/mirror/", "Endpoint.String()", "http://127.0.0.1/mirror"),
		Entry(nil, "HF_HUB_DOWNLOAD_TIMEOUT=300", "DownloadTimeout", 5*time.Minute),
		Entry(nil, "HF_HUB_ETAG_TIMEOUT=1500000000", "MetadataTimeout", 24*time.Hour),
		Entry(nil, "HF_HUB_ETAG_TIMEOUT=99999999999999999999", "MetadataTimeout", 24*time.Hour),
	)

	DescribeTable("names a bad variable, and shows no secret", func(environment string) {
		_, err := read(environment)
		name, _, _ := strings.Cut(environment, "=")
		Expect(err).To(MatchError(And(ContainSubstring(name), Not(ContainSubstring("secret")))))
	},
		Entry(nil, "HF_ENDPOINT=user:secret@mirror"), Entry(nil, "HF_TOKEN=secret\x1b"),
		Entry(nil, "HF_HUB_ETAG_TIMEOUT=soon"), Entry(nil, "HF_HUB_DOWNLOAD_TIMEOUT=-1"), Entry(nil, "HF_HUB_ETAG_TIMEOUT=NaN"),
	)
})
