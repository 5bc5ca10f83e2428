package integrity

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/scan"
)

// More readers than this only make a disk seek.
const defaultJobs = 8

// readAll makes the one pass over the files, and returns the bytes that an earlier one spared it.
// A file that cannot be read keeps its failure, and does not stop the others.
func readAll(ctx context.Context, files []*checkedFile, options InspectOptions) (resumed int64, err error) {
	files = slices.DeleteFunc(slices.Clone(files), func(file *checkedFile) bool { return file.failure != nil })
	// With the largest first, the readers finish together.
	slices.SortStableFunc(files, func(a, b *checkedFile) int { return cmp.Compare(b.Size, a.Size) })
	passes, stamps := make([]*scan.Pass, len(files)), make([]string, len(files))
	var total int64
	for i, file := range files {
		passes[i], stamps[i] = scan.New(file.Size, file.regions()), scan.Stamp(file.path)
		if stamps[i] != "" {
			passes[i].KeepProgress(file.path, stamps[i])
		}
		if options.Restart {
			// Otherwise a restart that is interrupted would leave the old progress of the files that it never came to.
			passes[i].Forget()
		} else {
			passes[i].Resume()
		}
		resumed, total = resumed+passes[i].Done(), total+file.Size
	}

	var mutex sync.Mutex
	done := resumed
	advance := func(n int) {
		mutex.Lock()
		defer mutex.Unlock()
		if done += int64(n); options.Progress != nil {
			options.Progress(done, total)
		}
	}
	var readers errgroup.Group
	readers.SetLimit(cmp.Or(options.Jobs, min(runtime.GOMAXPROCS(0), defaultJobs)))
	for i, file := range files {
		readers.Go(func() error {
			if ctx.Err() == nil {
				file.read(ctx, passes[i], stamps[i], advance)
			}
			return ctx.Err()
		})
	}
	if err := readers.Wait(); err != nil {
		return 0, err
	}
	// Only an interrupted inspection is resumed, as a disk can damage a file without changing its times.
	for _, pass := range passes {
		pass.Forget()
	}
	advance(int(total - done))
	return resumed, nil
}

func (f *checkedFile) read(ctx context.Context, pass *scan.Pass, stamp string, advance func(n int)) {
	handle, err := f.open()
	if err != nil {
		f.failure = err
		return
	}
	defer func() { _ = handle.Close() }()
	result, err := pass.Run(ctx, handle, advance)
	if scan.Stamp(f.path) != stamp {
		err = errors.New("it changed while it was being read, as a file that is still downloading does")
	}
	if f.failure = err; err == nil {
		f.result, f.SHA256 = result, result.SHA256
	}
}

// regions returns the tensors as far as the file holds them.
func (f *checkedFile) regions() []scan.Region {
	if f.header == nil {
		return nil
	}
	regions := make([]scan.Region, 0, len(f.header.Tensors))
	for _, tensor := range f.header.Tensors {
		if tensor.Offset > f.Size {
			break
		}
		layout := tensor.Type.Floats()
		layout.Float = cmp.Or(f.floats[tensor.Name], layout.Float)
		size := min(tensor.Size, f.Size-tensor.Offset)
		regions = append(regions, scan.Region{Offset: tensor.Offset, Size: size - size%int64(layout.BlockBytes), Layout: layout})
	}
	return regions
}
