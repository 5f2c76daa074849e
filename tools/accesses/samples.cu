// Reductions with divergence and other classroom kernels, some on sizes that fill no block or sector.
#include <cuda_fp16.h>

__global__ void fill(float* to) {
  unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  to[at] = (at * 2654435761u >> 8) / 16777216.f;
}

__global__ void sum_of_any_block(const double* in, double* out, int n) {
  extern __shared__ double part[];
  int t = threadIdx.x;
  double sum = 0;
  for (int i = blockIdx.x * blockDim.x + t; i < n; i += blockDim.x * gridDim.x) sum += in[i];
  part[t] = sum;
  for (int left = blockDim.x; left > 1; left = (left + 1) / 2) {
    __syncthreads();
    if (t < left / 2) part[t] += part[t + (left + 1) / 2];
  }
  if (t == 0) out[blockIdx.x] = part[0];
}

__global__ void least_and_most(const float* in, float2* out, int n) {
  __shared__ float2 part[256];
  int t = threadIdx.x, i = blockIdx.x * 512 + t;
  float a = i < n ? in[i] : 0, b = i + 256 < n ? in[i + 256] : 0;
  part[t] = {fminf(a, b), fmaxf(a, b)};
  for (int step = 1; step < 256; step *= 2) {
    __syncthreads();
    if ((t & (2 * step - 1)) == 0) part[t] = {fminf(part[t].x, part[t + step].x), fmaxf(part[t].y, part[t + step].y)};
  }
  if (t == 0) out[blockIdx.x] = part[0];
}

__global__ void row_softmax(const float* in, float* out, int columns) {
  __shared__ float part[32];
  const float* row = in + (size_t)blockIdx.x * columns;
  float sum = 0;
  for (int i = threadIdx.x; i < columns; i += blockDim.x) sum += __expf(row[i]);
  for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = sum;
  __syncthreads();
  sum = threadIdx.x % 32 < blockDim.x / 32 ? part[threadIdx.x % 32] : 0;
  for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  for (int i = threadIdx.x; i < columns; i += blockDim.x) out[(size_t)blockIdx.x * columns + i] = __expf(row[i]) / sum;
}

__global__ void column_sums(const float* in, float* out, int rows, int columns) {
  __shared__ float part[16][32];
  int x = blockIdx.x * 32 + threadIdx.x;
  float sum = 0;
  if (x < columns)
    for (int y = threadIdx.y; y < rows; y += 16) sum += in[y * columns + x];
  part[threadIdx.y][threadIdx.x] = sum;
  for (int half = 8; half; half /= 2) {
    __syncthreads();
    if (threadIdx.y < half) part[threadIdx.y][threadIdx.x] += part[threadIdx.y + half][threadIdx.x];
  }
  if (threadIdx.y == 0 && x < columns) out[x] = part[0][threadIdx.x];
}

__global__ void convolve(const float* in, float* out, int n) {
  __shared__ float tile[128 + 14];
  int i = blockIdx.x * 128 + threadIdx.x;
  for (int at = threadIdx.x; at < 142; at += 128) {
    int from = blockIdx.x * 128 + at - 7;
    tile[at] = from >= 0 && from < n ? in[from] : 0;
  }
  __syncthreads();
  float sum = 0;
  for (int at = 0; at < 15; at++) sum += tile[threadIdx.x + at] * (at + 1);
  if (i < n) out[i] = sum;
}

__global__ void heat(const float* in, float* out, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, at = y * width + x;
  if (x > 0 && y > 0 && x < width - 1 && y < height - 1) out[at] = in[at - 1] + in[at + 1] + in[at - width] + in[at + width];
}

__global__ void guarded_product(const float* a, const float* b, float* c, int n) {
  __shared__ float left[32][32], right[32][33];
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; k += 32) {
    left[threadIdx.y][threadIdx.x] = y < n && k + threadIdx.x < n ? a[y * n + k + threadIdx.x] : 0;
    right[threadIdx.x][threadIdx.y] = x < n && k + threadIdx.y < n ? b[(k + threadIdx.y) * n + x] : 0;
    __syncthreads();
    for (int i = 0; i < 32; i++) sum += left[threadIdx.y][i] * right[threadIdx.x][i];
    __syncthreads();
  }
  if (x < n && y < n) c[y * n + x] = sum;
}

__global__ void odd_even_sort(float* data) {
  __shared__ float keys[256];
  int t = threadIdx.x;
  keys[t] = data[blockIdx.x * 256 + t], keys[t + 128] = data[blockIdx.x * 256 + t + 128];
  for (int pass = 0; pass < 256; pass++) {
    __syncthreads();
    int at = 2 * t + pass % 2;
    if (at < 255) {
      float a = keys[at], b = keys[at + 1];
      keys[at] = fminf(a, b), keys[at + 1] = fmaxf(a, b);
    }
  }
  __syncthreads();
  data[blockIdx.x * 256 + t] = keys[t], data[blockIdx.x * 256 + t + 128] = keys[t + 128];
}

__global__ void wavefront(const float* in, float* out) {
  __shared__ float cell[33][33];
  int t = threadIdx.x;
  for (int y = 0; y < 33; y++) cell[y][t] = in[blockIdx.x * 2048 + y * 32 + t];
  for (int front = 0; front < 32; front++) {
    __syncthreads();
    if (t <= front) cell[front - t + 1][t + 1] = fmaxf(cell[front - t][t + 1], cell[front - t + 1][t]) + 1;
  }
  __syncthreads();
  out[blockIdx.x * 32 + t] = cell[t][t];
}

__global__ void count_above(const float* in, int* out, float least) {
  __shared__ int counts[8], places[256];
  int t = threadIdx.x;
  bool is_above = in[blockIdx.x * 256 + t] > least;
  unsigned votes = __ballot_sync(~0u, is_above);
  if (t % 32 == 0) counts[t / 32] = __popc(votes);
  if (is_above) places[t] = t; else places[t] = -1;
  __syncthreads();
  int before = 0;
  for (int warp = 0; warp < t / 32; warp++) before += counts[warp];
  if (votes) out[blockIdx.x * 256 + t] = before + places[255 - t];
}

__global__ void matrix_vector(const half2* matrix, const half2* vector, float* out, int rows, int columns) {
  int row = blockIdx.x * 4 + threadIdx.x / 32;
  if (row >= rows) return;
  float sum = 0;
  for (int i = threadIdx.x % 32; i < columns; i += 32) sum += __low2float(matrix[row * columns + i] * vector[i]);
  for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0) out[row] = sum;
}

int main() {
  float *in, *out;
  cudaMalloc(&in, 1 << 26), cudaMalloc(&out, 1 << 26);
  fill<<<1 << 16, 256>>>(in);
  sum_of_any_block<<<64, 200, 1600>>>((double*)in, (double*)out, 1'000'003);
  least_and_most<<<196, 256>>>(in, (float2*)out, 100'003);
  row_softmax<<<128, 256>>>(in, out, 1000);
  column_sums<<<25, dim3(32, 16)>>>(in, out, 500, 784);
  convolve<<<782, 128>>>(in, out, 100'003);
  heat<<<dim3(20, 60), dim3(32, 8)>>>(in, out, 640, 480);
  guarded_product<<<dim3(7, 7), dim3(32, 32)>>>(in, in, out, 200);
  odd_even_sort<<<8, 128>>>(out);
  wavefront<<<8, 32>>>(in, out);
  count_above<<<64, 256>>>(in, (int*)out, 0.97f);
  matrix_vector<<<250, 128>>>((half2*)in, (half2*)in, out, 999, 384);
  return cudaDeviceSynchronize();
}
