package secret_test

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/internal/text/secret"
)

func TestSecret(t *testing.T) {
	RegisterFailHandler(Fail)
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		NewWithT(t).Expect(seed.Set("1")).To(Succeed())
	}
	RunSpecs(t, "Secret")
}

var _ = It("tells the names of secrets from their lookalikes", func() {
	for name := range strings.FieldsSeq(`PGPASSWORD MYSQL_PWD DB_PASS SMTPPASS REDISCLI_AUTH SENTRY_DSN HF_TOKEN NPMTOKEN OPENAI_APIKEY apiKey
		AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID GITHUB_PAT SSH_PASSPHRASE API_KEY2 VLLM_API_KEYS --api-key --hf-token X-Amz-Signature`) {
		Expect(secret.IsName(name)).To(BeTrue(), name)
	}
	for name := range strings.FieldsSeq(`PWD OLDPWD PATH SSH_AUTH_SOCK XAUTHORITY GIT_AUTHOR_NAME HF_TOKEN_PATH PGPASSFILE TOKENIZERS_PARALLELISM
		MAX_TOKENS KEYBOARD PROXY_BYPASS --api-key-file --tokenizer --max-num-batched-tokens --eos-token --cache-type-k`) {
		Expect(secret.IsName(name)).To(BeFalse(), name)
	}
})

var _ = Describe("a hider", func() {
	It("takes a password with a slash, and a whole list of keys, but not a port and a path", func() {
		Expect(secret.Hider{}.Hide("postgres://me:a/b@db/x {'api_key': ['first', 'second']} http://host:80/@me")).To(
			Equal("postgres://me:[redacted]@db/x {'api_key': ['[redacted]']} http://host:80/@me"))
	})

	DescribeTable("recognises", func(text string) {
		Expect(secret.Hider{}.Hide(text)).To(Equal(strings.ReplaceAll(text, "hunter2", secret.Redacted)))
	},
		Entry(nil, "connecting to postgres://me:hunter2@db:5432/x failed"),
		Entry(nil, "redis://:hunter2@cache"),
		Entry(nil, "GET /v1/models?api-version=2&api_key=hunter2&x=1 HTTP/1.1"),
		Entry(nil, "+ server --api-key hunter2 --port 1"),
		Entry(nil, "server --hf-token=hunter2 --token 'hunter2'"),
		Entry(nil, "server --api-key \\\n  hunter2"),
		Entry(nil, "argv: ['server', '--api-key', 'hunter2']"),
		Entry(nil, "non-default args: {'api_key': ['hunter2'], 'port': 1}"),
		Entry(nil, "ServerArgs(api_key='hunter2', admin_api_key=None)"),
		Entry(nil, `{"Authorization": "Bearer hunter2"}`),
		Entry(nil, "Authorization: Basic hunter2"),
		Entry(nil, "docker run -e DB_PASS=hunter2 image"),
		Entry(nil, "Server=db;Uid=me;Pwd=hunter2;"),
		Entry(nil, "curl -u me:hunter2 host"),
	)

	It("hides a password with an @, a list of keys, and a key that only its form gives away", func() {
		Expect(secret.NewHider([]string{"server", "--api-key", "first,second"}, nil, nil).Hide("second, then")).To(Equal("[redacted], then"))
		Expect(secret.Hider{}.Hide("https://me:a@b@host/x, using sk-0123456789abcdefgh")).To(Equal("https://me:[redacted]@host/x, using [redacted]"))
	})

	DescribeTable("leaves alone", func(text string) {
		hider := secret.NewHider([]string{"server", "--api-key-file", "/etc/keys", "--no-auth", "--port", "8080"},
			[]string{"PWD=/home/me", "USE_AUTH=true", "PIN_CODE_PASS=1234", "SSH_AUTH_SOCK=/tmp/agent"}, nil)
		Expect(hider.Hide(text)).To(Equal(text))
	},
		Entry(nil, "print_info: EOS token = 2 '<|im_end|>', BOS_TOKEN=<s>, eos_token: </s>"),
		Entry(nil, "llama.attention.key_length u32 = 64; key: general.name; forward pass: 12ms"),
		Entry(nil, `{"token": "Hello", "max_tokens": 30, "api_key": null}`),
		Entry(nil, "listening on http://127.0.0.1:41234/v1?model=a@b in /home/me with /etc/keys, /tmp/agent and true"),
		Entry(nil, "server --api-key $KEY --no-auth --port 8080; docker run -u 1000:1000 git@github.com:a/b"),
		Entry(nil, "OLLAMA_HOST:http://127.0.0.1:11434 PWD=/home/me"),
	)

	It("knows the secrets of a command wherever they show", func() {
		hider := secret.NewHider([]string{"/bin/sh", "-c", "server --api-key 'first one'", "--password", "second one"},
			[]string{"DATABASE_URL=postgres://me:third%21@db", "PGPASSWORD=fourth/one", "PRIVATE_KEY=line one\nline two"}, nil)
		Expect(hider.Hide(`first one, second one, third!, fourth%2Fone, line two`)).To(Equal("[redacted], [redacted], [redacted], ${PGPASSWORD}, ${PRIVATE_KEY}"))
	})

	It("hides the same wherever a long text is cut", func() {
		hider := secret.NewHider(nil, []string{"HF_TOKEN=made-up-token"}, nil)
		const secrets, margin = "made-up-token password = hunter2 s3://me:hunter3@host", 16 << 10
		for at := range len(secrets) {
			for _, padding := range []int{0, margin} {
				text := "..." + secrets + strings.Repeat(" ", padding)
				start, rest := hider.HideStart(text[:len(text)-at])
				Expect(start + hider.Hide(rest+text[len(text)-at:])).To(Equal("...${HF_TOKEN} password = [redacted] s3://me:[redacted]@host" + strings.Repeat(" ", padding)))
			}
		}
	})

	It("keeps JSON valid when it hides what is in URLs", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			pieces := rapid.SliceOf(rapid.SampledFrom([]string{"a://", "me", ":", "@", "?key=", "&token=", `"`, `\`, "/", " ", "é", "\n"}))
			encoded, _ := json.Marshal([]string{strings.Join(pieces.Draw(t, "first"), ""), strings.Join(pieces.Draw(t, "second"), "")})
			NewWithT(t).Expect(json.Valid([]byte(secret.HideInURLs(string(encoded))))).To(BeTrue())
			secret.Hider{}.Hide(string(encoded))
		})
	})
})
