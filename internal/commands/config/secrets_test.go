package config_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/commands/config"
)

var _ = Describe("a secret in the file", func() {
	load := func(target string) (*config.File, error) {
		GinkgoT().Chdir(GinkgoT().TempDir())
		Expect(os.WriteFile(config.Name, []byte("targets:\n  a: "+target), 0o600)).To(Succeed())
		return config.Load("")
	}

	DescribeTable("is in no error", func(target string) {
		Expect(load(target)).Error().To(MatchError(And(MatchRegexp(`^inferdiff.yaml:\d+:\d+: `), Not(ContainSubstring("hunter2")))))
	},
		Entry(nil, "{url: 'https://me:hunter2@host.invalid', engine: m}"),
		Entry(nil, "{url: 'ftp://host.invalid?key=hunter2'}"),
		Entry(nil, "{url: 'https://me:hunter2'}"),
		Entry(nil, "{url: 'https://host.invalid hunter2'}"),
		Entry(nil, "https://me:hunter2@host.invalid"),
		Entry(nil, "{url: ':1', api_key: hunter2}"),
		Entry(nil, "{url: ':1', api_key:hunter2}"),
		Entry(nil, "{url: ':1', api_key_env: sk-hunter2}"),
		Entry(nil, "{launch: 'serve -p hunter2'}"),
		Entry(nil, "{launch: 'serve {port} -p hunter2}"),
		Entry(nil, "{launch: 's {port}', env: LICENCE=hunter2}"),
		Entry(nil, "{launch: 's {port}', env: {LICENCE=hunter2}}"),
		Entry(nil, "{launch: 's {port}', env: {LICENCE=hunter2, LICENCE=hunter2}}"),
		Entry(nil, "{launch: 's {port}', env: {LICENCE: *hunter2 }}"),
		Entry(nil, "{launch: 's {port}', env: {LICENCE: !hunter2 }}"),
		Entry(nil, "{launch: 's {port}', env: {LICENCE: !!int hunter2}}"),
		Entry(nil, "{launch: 's {port}', env: {LICENCE: @hunter2}}"),
	)

	DescribeTable("is not in what is listed of a target", func(target, shown string) {
		file, err := load(target)
		Expect(err).NotTo(HaveOccurred())
		Expect(file.Targets[0].Server + file.Targets[0].WrittenWeights()).To(Equal(shown))
	},
		Entry(nil, "{launch: 'PGPASSWORD=hunter2 serve --api-key hunter2 --port {port}'}", "PGPASSWORD=[redacted] serve --api-key [redacted] --port {port}"),
		Entry(nil, "{launch: [serve, --api-key, hunter 2, {port}]}", "serve --api-key '[redacted]' {port}"),
		Entry(nil, "{launch: 's {port} ', weights: 'https://me:hunter2@host.invalid/m'}", "s {port}https://me:[redacted]@host.invalid/m"),
	)
})
