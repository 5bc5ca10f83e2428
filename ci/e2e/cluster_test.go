package e2e_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

// The node claims four GPUs, which are empty files. Jobs wait in the partition "closed" until it is opened.
const slurmConf = `ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$controllerPort
SlurmdPort=$nodePort
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$user
SlurmdUser=$user
AuthInfo=socket=$dir/munge.socket,cred_expire=5
PluginDir=$plugins
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=node NodeHostname=$host NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:4
PartitionName=open Nodes=node Default=YES
PartitionName=closed Nodes=node State=DOWN
`

func freePorts() (first, second string) {
	var ports [2]string
	for i := range ports {
		listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		defer func() { Expect(listener.Close()).To(Succeed()) }()
		ports[i] = fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	}
	return ports[0], ports[1]
}

// startSlurm starts a cluster of one node in a temporary folder, and points Slurm's commands at it.
func startSlurm(ctx context.Context) {
	root, dir := testassets.Need("slurm"), GinkgoT().TempDir()
	plugins, err := filepath.Glob(root + "/usr/lib/*/slurm-wlm")
	Expect(plugins, err).To(HaveLen(1))
	me, err := user.Current()
	Expect(err).NotTo(HaveOccurred())
	host, err := os.Hostname()
	Expect(err).NotTo(HaveOccurred())
	Expect(net.DefaultResolver.LookupIP(ctx, "ip4", host)).To(HaveEach(Satisfy(net.IP.IsLoopback)),
		"Slurm listens on the address of the host's name, so /etc/hosts must give %s a loopback address", host)

	controllerPort, nodePort := freePorts()
	values := map[string]string{
		"dir": dir, "plugins": plugins[0], "user": me.Username, "host": strings.Split(host, ".")[0], "controllerPort": controllerPort, "nodePort": nodePort,
	}
	GinkgoT().Setenv("SLURM_CONF", write(dir, "slurm.conf", os.Expand(slurmConf, func(name string) string { return values[name] })))
	GinkgoT().Setenv("PATH", root+"/usr/bin:"+os.Getenv("PATH"))
	GinkgoT().Setenv("LD_LIBRARY_PATH", dir+":"+plugins[0]+":"+filepath.Dir(plugins[0]))
	write(dir, "gres.conf", "Name=gpu File="+dir+"/gpu[0-3]\n")
	write(dir, "cgroup.conf", "CgroupPlugin=cgroup/v1\nCgroupMountpoint="+dir+"\n")
	write(dir, "munge.key", rand.Text()+rand.Text())
	// The place of slurmstepd is compiled in as /usr/sbin, so a copy of the library is made to look in the current folder.
	write(dir, "libslurmfull.so", strings.Replace(read(plugins[0], "libslurmfull.so"), "%s/slurmstepd\x00", "./slurmstepd\x00\x00", 1))
	// The daemons go by their own names, which Debian gives them with links.
	shell(ctx, dir, `touch gpu0 gpu1 gpu2 gpu3; mkdir state spool; ln -s "$1"/munged .
		for name in slurmctld slurmd slurmstepd; do ln -s "$1/$name-wlm" $name; done`, root+"/usr/sbin")

	var daemons []string
	start := func(name string, args ...string) {
		command := exec.Command(filepath.Join(dir, name), args...) //nolint:noctx // It outlives the node that starts it.
		command.Dir = dir
		session, err := gexec.Start(command, nil, nil)
		Expect(err).NotTo(HaveOccurred())
		daemons = append(daemons, fmt.Sprint(command.Process.Pid))
		DeferCleanup(func() {
			session.Terminate().Wait("1m")
			if CurrentSpecReport().Failed() {
				GinkgoWriter.Printf("%s:\n%s", name, session.Err.Contents())
			}
		})
	}
	start("munged", "--foreground", "--force", "--key-file", dir+"/munge.key", "--socket", dir+"/munge.socket", "--pid-file", dir+"/munge.pid", "--seed-file", dir+"/munge.seed")
	Eventually(ctx, dir+"/munge.socket", "1m").Should(BeAnExistingFile())
	start("slurmctld", "-D")
	start("slurmd", "-D", "-N", "node")
	Eventually(ctx, func() string { return execute(ctx, "sinfo", "--noheader", "--format", "%T").Stdout }, "1m", "200ms").Should(Equal("idle\n"))
	DeferCleanup(func(ctx context.Context) {
		shell(ctx, dir, `scancel --user "$1"`, me.Username)
		Eventually(ctx, func() string { return shell(ctx, dir, "squeue --noheader") }, "1m", "200ms").Should(BeEmpty())
	})

	var addresses []string
	listener := regexp.MustCompile(`(?m)^\S+ +\S+ +\d+ +\d+ +(\S+) .*pid=(?:` + strings.Join(daemons, "|") + `),`)
	for _, match := range listener.FindAllStringSubmatch(shell(ctx, dir, "ss --listening --tcp --udp --numeric --processes"), -1) {
		addresses = append(addresses, match[1])
	}
	Expect(addresses).To(ConsistOf("127.0.0.1:"+controllerPort, "127.0.0.1:"+nodePort))
}
