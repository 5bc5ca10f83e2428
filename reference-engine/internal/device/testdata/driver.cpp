// A stand-in for libcuda, for specs only. It runs the kernels' CUDA C++ on the CPU, and refuses what the real driver
// would. That tests the host code and the CUDA half of the macros. It says nothing of the PTX or of a real GPU.
//
// kernels.inc has the kernels' source, and defines KERNELS as ENTRY(name) for each of them.
#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <sys/mman.h>
#include <tuple>
#include <ucontext.h>
#include <unistd.h>

// The threads of a group are fibers, which take turns from one barrier to the next.
namespace group {
const unsigned most = 1024;
struct { unsigned x, y; } thread, index;
jmp_buf scheduler, fibers[most];
unsigned made, waiting;
std::function<void()> kernel;

void yield() {
	if (!_setjmp(fibers[thread.x])) _longjmp(scheduler, 1);
}

void resume() {
	if (_setjmp(scheduler)) return;
	if (thread.x < made) _longjmp(fibers[thread.x], 1);
	const size_t stack = 128 << 10;
	static ucontext_t context;
	getcontext(&context);
	context.uc_stack = {malloc(stack), 0, stack};
	makecontext(&context, [] { for (;;) kernel(), yield(); }, 0);
	made++;
	setcontext(&context);
}

// run fails if only some of the threads reach a barrier.
bool run(unsigned threads) {
	do {
		waiting = 0;
		for (thread.x = 0; thread.x < threads; thread.x++) resume();
	} while (waiting == threads);
	return waiting == 0;
}
} // namespace group

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads, resident)
#define __shared__ static
#define __syncthreads() (group::waiting++, group::yield())
#define __fmaf_rn fmaf
#define __fsqrt_rn sqrtf
#define threadIdx group::thread
#define blockIdx group::index
struct alignas(16) float4 { float x, y, z, w; };
static float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
static int dp4a(int a, int b, int sum) {
	for (int shift = 0; shift < 32; shift += 8) sum += (signed char)(a >> shift) * (signed char)(b >> shift);
	return sum;
}
static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
using std::max, std::min;

#include "kernels.inc"

namespace {
enum { success, invalid_value, out_of_memory, invalid_context = 201, invalid_ptx = 218, not_found = 500, illegal_address = 700, launch_failed = 719 };

std::mutex mutex;
thread_local void *current;
std::map<uintptr_t, size_t> allocations;
std::string ptx, failing;
size_t capacity, allocated;
int version, capability, failure, retained;

bool owns(uintptr_t address, size_t size) {
	auto after = allocations.upper_bound(address);
	return size > 0 && after != allocations.begin() && address + size <= std::prev(after)->first + std::prev(after)->second;
}

size_t whole_pages(size_t size) { return (size + getpagesize() - 1) / getpagesize() * getpagesize(); }

// unpack reads one parameter, and fails if it is missing or a pointer to no allocation.
template <typename T> bool unpack(T &value, void **&parameters) {
	if (!*parameters) return false;
	memcpy(&value, *parameters++, sizeof value);
	if constexpr (std::is_pointer_v<T>) return owns((uintptr_t)value, 1);
	return true;
}

struct Kernel {
	std::function<bool(void **)> bind;
	unsigned threads = 0; // from the PTX

	template <typename... Types> Kernel(void (*function)(Types...)) {
		bind = [function](void **parameters) {
			std::tuple<Types...> values;
			bool complete = std::apply([&](auto &...value) { return (unpack(value, parameters) && ...); }, values);
			group::kernel = [=] { std::apply(function, values); };
			return complete && !*parameters;
		};
	}
};

#define ENTRY(name) {#name, Kernel(name)},
std::map<std::string, Kernel> kernels = {KERNELS};
} // namespace

#define API extern "C" __attribute__((visibility("default"))) int
#define ENTER std::lock_guard lock(mutex); if (failing == __func__) return failure
#define ENTER_CONTEXT ENTER; if (current != &mutex || !retained) return invalid_context

API testConfigure(size_t memory, int driver_version, int compute_capability) {
	return capacity = memory, version = driver_version, capability = compute_capability, failing = "", retained = 0, success;
}
API testFail(const char *function, int status) { return failing = function, failure = status, success; }
API testAllocations() { return allocations.size(); }
API testContexts() { return retained; }

API cuInit(unsigned flags) { ENTER; return flags ? invalid_value : success; }
API cuDriverGetVersion(int *result) { return *result = version, success; }
API cuDeviceGetCount(int *result) { return *result = 1, success; }
API cuDeviceGet(int *result, int ordinal) { return *result = ordinal, success; }
API cuDeviceGetName(char *name, int size, int) { return strncpy(name, "test driver on the CPU", size), success; }
API cuDeviceTotalMem_v2(size_t *result, int) { return *result = capacity, success; }
API cuDevicePrimaryCtxRetain(void **result, int) { ENTER; return retained++, *result = &mutex, success; }
API cuDevicePrimaryCtxRelease_v2(int) {
	ENTER;
	if (!retained) return invalid_context;
	if (--retained == 0) ptx.clear();
	return success;
}
API cuCtxSetCurrent(void *context) { return current = context, success; }
API cuCtxSynchronize() { ENTER_CONTEXT; return success; }
API cuMemGetInfo_v2(size_t *left, size_t *total) { ENTER_CONTEXT; return *left = capacity - allocated, *total = capacity, success; }

API cuDeviceGetAttribute(int *result, int attribute, int) {
	*result = attribute == 75 ? capability / 10 : capability % 10;
	return attribute == 75 || attribute == 76 ? success : invalid_value;
}

API cuGetErrorName(int status, const char **name) {
	*name = status == out_of_memory ? "CUDA_ERROR_OUT_OF_MEMORY" : status == illegal_address ? "CUDA_ERROR_ILLEGAL_ADDRESS" : nullptr;
	return *name ? success : invalid_value;
}

API cuModuleLoadDataEx(void **module, const char *image, unsigned count, int *options, void **values) {
	if (count != 2 || options[0] != 5 || options[1] != 6) return invalid_value;
	strncpy((char *)values[0], "the compiler's log", (size_t)values[1]);
	ENTER_CONTEXT;
	ptx = image, *module = &ptx;
	return ptx.find("\n.version ") == ptx.npos ? invalid_ptx : success;
}

API cuModuleGetFunction(Kernel **result, void *module, const char *name) {
	ENTER_CONTEXT;
	size_t entry = ptx.find(std::string(".entry ") + name + "(");
	if (module != &ptx || entry == ptx.npos) return not_found;
	*result = &kernels.at(name);
	(*result)->threads = atoi(ptx.c_str() + ptx.find(".maxntid ", entry) + strlen(".maxntid "));
	return success;
}

// New memory is full of NaN, and a page that cannot be touched follows it.
API cuMemAlloc_v2(uintptr_t *result, size_t size) {
	ENTER_CONTEXT;
	if (size == 0) return invalid_value;
	if (size > capacity - allocated) return out_of_memory;
	char *start = (char *)mmap(nullptr, whole_pages(size) + getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (start == MAP_FAILED || mprotect(start, whole_pages(size), PROT_READ | PROT_WRITE)) return out_of_memory;
	memset(start, 0xff, whole_pages(size));
	*result = (uintptr_t)(start + whole_pages(size) - size) / 16 * 16;
	allocations[*result] = size, allocated += size;
	return success;
}

API cuMemFree_v2(uintptr_t address) {
	ENTER_CONTEXT;
	auto found = allocations.extract(address);
	if (!found) return invalid_value;
	allocated -= found.mapped();
	return munmap((void *)(address - address % getpagesize()), whole_pages(found.mapped()) + getpagesize());
}

API cuMemsetD32_v2(uintptr_t to, unsigned value, size_t count) {
	ENTER_CONTEXT;
	return owns(to, 4 * count) ? std::fill_n((unsigned *)to, count, value), success : invalid_value;
}

API cuMemcpyHtoD_v2(uintptr_t to, const void *from, size_t size) {
	ENTER_CONTEXT;
	return owns(to, size) ? memcpy((void *)to, from, size), success : invalid_value;
}

API cuMemcpyDtoH_v2(void *to, uintptr_t from, size_t size) {
	ENTER_CONTEXT;
	return owns(from, size) ? memcpy(to, (void *)from, size), success : invalid_value;
}

API cuMemcpyDtoD_v2(uintptr_t to, uintptr_t from, size_t size) {
	ENTER_CONTEXT;
	bool apart = to + size <= from || from + size <= to;
	return apart && owns(to, size) && owns(from, size) ? memcpy((void *)to, (void *)from, size), success : invalid_value;
}

API cuLaunchKernel(Kernel *kernel, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned threads_y, unsigned threads_z,
	unsigned shared, void *stream, void **parameters, void **extra) {
	ENTER_CONTEXT;
	bool grid = x > 0 && x <= INT32_MAX && y > 0 && y <= 65535 && z == 1 && threads == kernel->threads && threads_y == 1 && threads_z == 1;
	if (!grid || shared || stream || extra || !kernel->bind(parameters)) return invalid_value;
	// Backwards, as nothing may depend on the order of groups.
	for (group::index.y = y; group::index.y--;) {
		for (group::index.x = x; group::index.x--;) {
			if (!group::run(threads)) return launch_failed;
		}
	}
	return success;
}
