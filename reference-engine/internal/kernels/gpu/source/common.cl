// The kernels are written in what OpenCL C 1.2 and CUDA C++ share, and these macros cover the rest. source.go puts the
// constants before this file and the other files after it. A kernel has at most 32 KiB of shared memory.

#ifdef __OPENCL_VERSION__
#pragma OPENCL FP_CONTRACT OFF
typedef uint u32;
typedef ulong u64;
#define KERNEL(threads, resident) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define SHARED __local
#define IN_SHARED __local
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD ((u32)get_local_id(0))
#define GROUP_X ((u32)get_group_id(0))
#define GROUP_Y ((u32)get_group_id(1))
#define FLOAT4(x, y, z, w) ((float4)(x, y, z, w))
#define bits_of as_uint
#define from_bits as_float
#else
typedef unsigned int u32;
typedef unsigned long long u64;
// resident is how many groups should fit on a multiprocessor, which bounds a thread's registers.
#define KERNEL(threads, resident) extern "C" __global__ void __launch_bounds__(threads, resident)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__
#define IN_SHARED
#define BARRIER __syncthreads()
#define THREAD threadIdx.x
#define GROUP_X blockIdx.x
#define GROUP_Y blockIdx.y
#define FLOAT4 make_float4
#define bits_of __float_as_uint
#define from_bits __uint_as_float
#define fma __fmaf_rn
#define sqrt __fsqrt_rn
#define fmax fmaxf
#define rint rintf
#endif

// EACH is an unrolled loop, so that the arrays it indexes stay in registers.
#define EACH(i, count) _Pragma("unroll") for (u32 i = 0; i < (count); i++)
#define ROLLED _Pragma("unroll 1")

// ROWS declares a buffer as three parameters, since OpenCL's host cannot point into the middle of an allocation.
// Rows are padded to a multiple of STEP with zeros, which every kernel leaves as they are.
#define ROWS(name) GLOBAL float *name##_memory, u32 name##_start, u32 name##_stride
#define ROW(name, row) (name##_memory + (name##_start + (row) * name##_stride))

#define FOUR_AT(pointer) (*(GLOBAL float4 *)(pointer))
#define ZEROS FLOAT4(0.0f, 0.0f, 0.0f, 0.0f)
#define LOG2_E 0x1.715476p0f
#define SIGN_BIT 0x80000000u
#define MINUS_INFINITY from_bits(0xff800000u)

FUNCTION u32 round_up(u32 n, u32 to) { return (n + to - 1) / to * to; }

// chain4 continues a chain of fused multiply-adds by four products.
FUNCTION float chain4(float4 a, float4 b, float chain) {
	return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, chain))));
}

// add_products continues four chains by one product each.
FUNCTION float4 add_products(float a, float4 b, float4 chains) {
	return FLOAT4(fma(a, b.x, chains.x), fma(a, b.y, chains.y), fma(a, b.z, chains.z), fma(a, b.w, chains.w));
}

FUNCTION float4 add4(float4 a, float4 b) { return FLOAT4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w); }

FUNCTION float element_of(float4 v, u32 index) { return index == 0 ? v.x : index == 1 ? v.y : index == 2 ? v.z : v.w; }

// lane_total finishes a lane sum from its 16 running sums.
FUNCTION float lane_total(IN_SHARED const float4 *lanes) {
	float4 four = add4(add4(lanes[0], lanes[2]), add4(lanes[1], lanes[3]));
	return (four.x + four.z) + (four.y + four.w);
}

FUNCTION float lane_largest(IN_SHARED const float4 *lanes) {
	float largest = MINUS_INFINITY;
	EACH(i, LANES / 4) {
		float4 four = lanes[i];
		largest = fmax(largest, fmax(fmax(four.x, four.y), fmax(four.z, four.w)));
	}
	return largest;
}

// Adding this to a small number leaves no bits for a fraction, and so rounds it to a whole number.
#define ROUNDING_BIAS 0x1.8p23f

// power_of_two is exp2 of reference-engine/internal/kernels/README.md. The hardware's own differs between devices.
FUNCTION float power_of_two(float x) {
	float biased = x + (ROUNDING_BIAS + 127.0f);
	float fraction = x - (biased - (ROUNDING_BIAS + 127.0f));
	float power = fma(0x1.5bba14p-10f, fraction, 0x1.3cea88p-7f);
	power = fma(power, fraction, 0x1.c6b752p-5f);
	power = fma(power, fraction, 0x1.ebf9bcp-3f);
	power = fma(power, fraction, 0x1.62e42ap-1f);
	power = fma(power, fraction, 1.0f);
	return x < -64.0f ? 0.0f : power * from_bits(bits_of(biased) << 23);
}
