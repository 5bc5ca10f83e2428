package cpu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// spinTime is how long a thread polls before it sleeps. It spans the gaps between the operations of one token, which
// are shorter than a wake-up, and is small enough to leave shared cores to others.
const spinTime = 100 * time.Microsecond

// holdTime is how long a helper polls before it lets other goroutines, such as another model's, go first.
const holdTime = 10 * time.Microsecond

// pool runs jobs on the caller's thread and on helpers. Tasks are claimed one by one, and a job waits only for tasks
// that were claimed, so a helper that the operating system has set aside does not hold up the jobs that it misses.
type pool struct {
	current atomic.Pointer[job]
	closed  atomic.Bool
	caller  sleeper
	helpers []sleeper
	exited  sync.WaitGroup
}

type job struct {
	work     func(task, thread int)
	tasks    int64
	shares   []share
	finished atomic.Int64
}

// share is the stretch of a job's tasks on which one thread starts. A thread thus meets the same rows in one operation
// after another, and finds them in its own cache.
type share struct {
	next atomic.Int64
	end  int64
	_    [48]byte // fills a cache line
}

func newPool(threads int) *pool {
	p := &pool{helpers: make([]sleeper, threads-1)}
	p.caller.alarm = make(chan struct{}, 1)
	for index := range p.helpers {
		p.helpers[index].alarm = make(chan struct{}, 1)
		p.exited.Go(func() { p.help(index) })
	}
	return p
}

// run calls work once for each task in [0, tasks), and returns when all have ended. No two concurrent calls of work
// get the same thread number.
func (p *pool) run(tasks int, work func(task, thread int)) {
	if tasks <= 1 || len(p.helpers) == 0 {
		for task := range tasks {
			work(task, 0)
		}
		return
	}
	j := &job{work: work, tasks: int64(tasks), shares: make([]share, min(len(p.helpers)+1, tasks))}
	for index := range j.shares {
		j.shares[index].next.Store(int64(index * tasks / len(j.shares)))
		j.shares[index].end = int64((index + 1) * tasks / len(j.shares))
	}
	p.current.Store(j)
	for index := range len(j.shares) - 1 {
		p.helpers[index].wake()
	}
	j.drain(0)
	p.caller.waitUntil(spinTime, j.done)
}

func (p *pool) help(index int) {
	var last *job
	for {
		p.helpers[index].waitUntil(holdTime, func() bool { return p.current.Load() != last || p.closed.Load() })
		if p.closed.Load() {
			return
		}
		last = p.current.Load()
		last.drain(index + 1)
		if last.done() {
			p.caller.wake()
		}
	}
}

func (p *pool) close() {
	p.closed.Store(true)
	for index := range p.helpers {
		p.helpers[index].wake()
	}
	p.exited.Wait()
}

// drain does the thread's own share, and then helps with the others.
func (j *job) drain(thread int) {
	var done int64
	for offset := range j.shares {
		for s := &j.shares[(thread+offset)%len(j.shares)]; s.next.Load() < s.end; {
			if task := s.next.Add(1) - 1; task < s.end {
				j.work(int(task), thread)
				done++
			}
		}
	}
	j.finished.Add(done)
}

func (j *job) done() bool { return j.finished.Load() == j.tasks }

// sleeper lets one goroutine wait for a condition. Whoever makes the condition true must then call wake.
type sleeper struct {
	asleep atomic.Bool
	alarm  chan struct{}
}

func (s *sleeper) waitUntil(hold time.Duration, ready func() bool) {
	for start := time.Now(); time.Since(start) < spinTime; {
		if ready() {
			return
		}
		if time.Since(start) > hold {
			runtime.Gosched()
		}
	}
	s.asleep.Store(true)
	for !ready() {
		<-s.alarm
	}
	s.asleep.Store(false)
}

func (s *sleeper) wake() {
	if s.asleep.Load() {
		select {
		case s.alarm <- struct{}{}:
		default:
		}
	}
}
