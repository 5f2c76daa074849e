// Reductions, scans and searches whose lanes part ways, as applications write them.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
namespace cg = cooperative_groups;

KERNEL modulo_tree(const double* in, double* out) {
  __shared__ double part[512];
  part[threadIdx.x] = in[blockIdx.x * 512 + threadIdx.x];
  for (unsigned step = 1; step < blockDim.x; step *= 2) {
    __syncthreads();
    if (threadIdx.x % (2 * step) == 0) part[threadIdx.x] += part[threadIdx.x + step];
  }
  if (!threadIdx.x) out[blockIdx.x] = part[0];
}

KERNEL three_way_tree(const float* in, float* out) {
  __shared__ float part[243];
  part[threadIdx.x] = in[blockIdx.x * 256 + threadIdx.x];
  for (int left = 81; left; left /= 3) {
    __syncthreads();
    float sum = 0;
    if (threadIdx.x < left) sum = part[3 * threadIdx.x] + part[3 * threadIdx.x + 1] + part[3 * threadIdx.x + 2];
    __syncthreads();
    if (threadIdx.x < left) part[threadIdx.x] = sum;
  }
  if (!threadIdx.x) out[blockIdx.x] = part[0];
}

struct Best {
  float value;
  int at;
};
KERNEL arg_max(const float* in, Best* out, int n) {
  __shared__ Best best[256];
  Best mine{-1e30f, 0};
  for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < n; at += gridDim.x * blockDim.x)
    if (in[at] > mine.value) mine = {in[at], at};
  best[threadIdx.x] = mine;
  for (int half = 128; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half && best[threadIdx.x + half].value > best[threadIdx.x].value)
      best[threadIdx.x] = best[threadIdx.x + half];
  }
  if (!threadIdx.x) out[blockIdx.x] = best[0];
}

KERNEL moments(const float4* in, float2* out) {
  __shared__ float2 part[4][33];
  float4 four = in[(blockIdx.x * 4 + threadIdx.y) * 32 + threadIdx.x];
  part[threadIdx.y][threadIdx.x] = {four.x + four.y, four.z * four.w};
  __syncthreads();
  if (threadIdx.y == 0 && threadIdx.x < 4) {
    float2 sum{};
    for (int lane = 0; lane < 32; lane++) sum.x += part[threadIdx.x][lane].x, sum.y += part[threadIdx.x][lane].y;
    out[blockIdx.x * 4 + threadIdx.x] = sum;
  }
}

KERNEL tile_sums(const __half2* in, float* out) {
  __shared__ float part[16][16];
  auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  for (int row = 0; row < 16; row++) {
    float sum = cg::reduce(tile, __low2float(in[(blockIdx.x * 16 + row) * 128 + threadIdx.x]), cg::plus<float>());
    if (!tile.thread_rank()) part[tile.meta_group_rank()][row] = sum;
  }
  __syncthreads();
  out[blockIdx.x * 128 + threadIdx.x] = part[threadIdx.x % 16][threadIdx.x / 16];
}

KERNEL sweep_up_and_down(int* data) {
  __shared__ int tree[1024];
  int own = threadIdx.x, step = 1;
  tree[2 * own] = data[blockIdx.x * 1024 + 2 * own], tree[2 * own + 1] = data[blockIdx.x * 1024 + 2 * own + 1];
  for (int busy = 512; busy; busy /= 2, step *= 2) {
    __syncthreads();
    if (own < busy) tree[step * (2 * own + 2) - 1] += tree[step * (2 * own + 1) - 1];
  }
  for (int busy = 2; busy < 1024; busy *= 2) {
    step /= 2;
    __syncthreads();
    if (own < busy - 1) tree[step * (own + 1) - 1 + step / 2] += tree[step * (own + 1) - 1];
  }
  __syncthreads();
  data[blockIdx.x * 1024 + own] = tree[own], data[blockIdx.x * 1024 + 512 + own] = tree[512 + own];
}

KERNEL triangle(const short* in, int* out) {
  __shared__ short square[48][48];
  for (int at = threadIdx.x; at < 48 * 48; at += blockDim.x) square[at / 48][at % 48] = in[blockIdx.x * 2304 + at];
  __syncthreads();
  if (threadIdx.x >= 48) return;
  int sum = 0;
  for (int column = 0; column <= threadIdx.x; column++) sum += square[threadIdx.x][column];
  out[blockIdx.x * 48 + threadIdx.x] = sum;
}

KERNEL pool(const float* in, float* out, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width / 2 || y >= height / 2) return;
  const float* corner = in + 2 * y * width + 2 * x;
  out[y * (width / 2) + x] = fmaxf(fmaxf(corner[0], corner[1]), fmaxf(corner[width], corner[width + 1]));
}

KERNEL root_mean_square(const __half* in, __half* out, int width) {
  __shared__ float part[32];
  float sum = 0;
  for (int at = threadIdx.x; at < width; at += blockDim.x) sum += __half2float(in[blockIdx.x * width + at]);
  for (int apart = 16; apart; apart /= 2) sum += __shfl_xor_sync(~0u, sum, apart);
  if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = sum;
  __syncthreads();
  sum = threadIdx.x % 32 < blockDim.x / 32 ? part[threadIdx.x % 32] : 0;
  for (int apart = 16; apart; apart /= 2) sum += __shfl_xor_sync(~0u, sum, apart);
  for (int at = threadIdx.x; at < width; at += blockDim.x)
    out[blockIdx.x * width + at] = __half2float(in[blockIdx.x * width + at]) * rsqrtf(sum);
}

int main() {
  char *in, *out;
  cudaMalloc(&in, 1 << 26), cudaMalloc(&out, 1 << 26), cudaMemset(in, 1, 1 << 26);
  modulo_tree<<<64, 512>>>((double*)in, (double*)out);
  three_way_tree<<<64, 243>>>((float*)in, (float*)out);
  arg_max<<<64, 256>>>((float*)in, (Best*)out, 1'000'003);
  moments<<<64, dim3(32, 4)>>>((float4*)in, (float2*)out);
  tile_sums<<<64, 128>>>((__half2*)in, (float*)out);
  sweep_up_and_down<<<64, 512>>>((int*)out);
  triangle<<<64, 96>>>((short*)in, (int*)out);
  pool<<<dim3(30, 68), dim3(32, 8)>>>((float*)in, (float*)out, 1920, 1080);
  root_mean_square<<<64, 256>>>((__half*)in, (__half*)out, 4096);
  return cudaDeviceSynchronize();
}
