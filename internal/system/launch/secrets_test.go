package launch_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/system/launch"
)

var _ = Describe("a command's log", func() {
	logOf := func(ctx context.Context, line string, env ...string) string {
		var log strings.Builder
		Expect(launch.Command{Words: launch.Shell(line), Env: append(env, "PATH=/usr/bin:/bin")}.Finish(ctx, &log)).To(BeEmpty())
		return log.String()
	}

	It("has no password from the environment, a URL or the command itself", func(ctx context.Context) {
		Expect(logOf(ctx, `set -- --api-key hunter4; echo "$PGPASSWORD $DATABASE_URL $2"`, "PGPASSWORD=hunter2", "DATABASE_URL=postgres://me:hunter3@db/x")).
			To(Equal("${PGPASSWORD} postgres://me:[redacted]@db/x [redacted]\n"))
	})

	It("has no secret that straddles the end of the buffer", func(ctx context.Context) {
		log := logOf(ctx, `head -c 1048570 /dev/zero | tr '\0' '\r'; echo "$HF_TOKEN"`, "HF_TOKEN=made-up-token")
		Expect(strings.TrimLeft(log, "\r")).To(Equal("${HF_TOKEN}\n"))
		Expect(log).To(HaveLen(1048570 + len("${HF_TOKEN}\n")))
	})

	It("shows that other servers' keys reach only a command that names them", func(ctx context.Context) {
		Expect(logOf(ctx, `: $INFERDIFF_API_KEY; env | grep _API_KEY= | cut -d= -f1`, "INFERDIFF_API_KEY=a", "INFERDIFF_REFERENCE_API_KEY=b")).To(Equal("INFERDIFF_API_KEY\n"))
	})

	It("is not needed to hide a secret in a word that is no program", func(ctx context.Context) {
		_, err := launch.Command{Words: []string{"absent-server --api-key hunter2"}}.Start(ctx, new(strings.Builder))
		Expect(err).To(MatchError(ContainSubstring(`"absent-server --api-key [redacted]"`)))
	})
})
