// The kernels of one transformer layer, for one token. Each runs with THREADS threads in a block.
#include <cub/block/block_reduce.cuh>
#include <cuda_bf16.h>

using bf16 = __nv_bfloat16;
constexpr int THREADS = 128;

// Every thread gets the block's sum.
__device__ float sum_of(float value) {
    __shared__ float total;
    __syncthreads();
    value = cub::BlockReduce<float, THREADS>().Sum(value);
    if (threadIdx.x == 0)
        total = value;
    __syncthreads();
    return total;
}

namespace layer {

// One block.
__global__ void norm(const bf16 *x, const bf16 *gain, bf16 *y, int n) {
    float squares = 0;
    for (int i = threadIdx.x; i < n; i += THREADS)
        squares += float(x[i]) * float(x[i]);
    float scale = rsqrtf(sum_of(squares) / n + 1e-6f);
    for (int i = threadIdx.x; i < n; i += THREADS)
        y[i] = float(x[i]) * scale * float(gain[i]);
}

enum class Finish { store, add, silu };

// One block for each row. It reads the numbers in pairs.
template <Finish finish>
__global__ void project(const __nv_bfloat162 *matrix, const __nv_bfloat162 *x, bf16 *y, int n) {
    float sum = 0;
    for (int i = threadIdx.x; i < n / 2; i += THREADS) {
        float2 a = __bfloat1622float2(matrix[blockIdx.x * size_t(n / 2) + i]), b = __bfloat1622float2(x[i]);
        sum += a.x * b.x + a.y * b.y;
    }
    sum = sum_of(sum);
    if (threadIdx.x == 0)
        y[blockIdx.x] = finish == Finish::add    ? float(y[blockIdx.x]) + sum
                        : finish == Finish::silu ? sum / (1 + expf(-sum))
                                                 : sum;
}

// One block for each head, whose size is THREADS. It appends the token's key and value, and attends to all so far.
__global__ void attend(const bf16 *qkv, bf16 *keys, bf16 *values, bf16 *y, int position) {
    int width = gridDim.x * THREADS, i = blockIdx.x * THREADS + threadIdx.x;
    keys[position * width + i] = qkv[width + i];
    values[position * width + i] = qkv[2 * width + i];
    float most = -3e38f, weights = 0, mixed = 0;
    for (int token = 0; token <= position; token++) {
        float score = sum_of(float(qkv[i]) * float(keys[token * width + i])) * rsqrtf(THREADS);
        float higher = fmaxf(most, score), fade = expf(most - higher), weight = expf(score - higher);
        weights = weights * fade + weight;
        mixed = mixed * fade + weight * float(values[token * width + i]);
        most = higher;
    }
    y[i] = mixed / weights;
}

} // namespace layer
