// CUB's block-wide and warp-wide primitives, on whole tiles.
#include <cub/cub.cuh>

using namespace cub;

__global__ void fill(unsigned* to) {
  unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  to[at] = at * 2654435761u;
}

template <typename T, int Threads, int Items, BlockLoadAlgorithm In, BlockScanAlgorithm How, BlockStoreAlgorithm Out>
__global__ void scan(const T* in, T* out) {
  using Load = BlockLoad<T, Threads, Items, In>;
  using Scan = BlockScan<T, Threads, How>;
  using Store = BlockStore<T, Threads, Items, Out>;
  __shared__ union { typename Load::TempStorage load; typename Scan::TempStorage scan; typename Store::TempStorage store; } room;
  T items[Items];
  Load(room.load).Load(in + blockIdx.x * Threads * Items, items);
  __syncthreads();
  Scan(room.scan).InclusiveSum(items, items);
  __syncthreads();
  Store(room.store).Store(out + blockIdx.x * Threads * Items, items);
}

template <typename T, int Threads, BlockReduceAlgorithm How> __global__ void reduce(const T* in, T* out) {
  __shared__ typename BlockReduce<T, Threads, How>::TempStorage room;
  T items[4];
  LoadDirectStriped<Threads>(threadIdx.x, in + blockIdx.x * Threads * 4, items);
  T sum = BlockReduce<T, Threads, How>(room).Sum(items);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

__global__ void heads(const int* in, int* out) {
  __shared__ BlockDiscontinuity<int, 192>::TempStorage room;
  __shared__ BlockExchange<int, 192, 6>::TempStorage exchange;
  int items[6], flags[6];
  LoadDirectBlocked(threadIdx.x, in + blockIdx.x * 1152, items);
  BlockDiscontinuity<int, 192>(room).FlagHeads(flags, items, cuda::std::not_equal_to<>());
  BlockExchange<int, 192, 6>(exchange).BlockedToStriped(flags, items);
  StoreDirectStriped<192>(threadIdx.x, out + blockIdx.x * 1152, items);
}

__global__ void sort(const unsigned* in, unsigned* out) {
  __shared__ BlockRadixSort<unsigned, 128, 4>::TempStorage room;
  unsigned items[4];
  LoadDirectStriped<128>(threadIdx.x, in + blockIdx.x * 512, items);
  BlockRadixSort<unsigned, 128, 4>(room).SortBlockedToStriped(items);
  StoreDirectStriped<128>(threadIdx.x, out + blockIdx.x * 512, items);
}

__global__ void half_warps(const float* in, float* out) {
  using Load = WarpLoad<float, 8, WARP_LOAD_TRANSPOSE, 16>;
  __shared__ Load::TempStorage load[8];
  __shared__ WarpReduce<float, 16>::TempStorage room[8];
  int group = threadIdx.x / 16;
  float items[8], sum = 0;
  Load(load[group]).Load(in + (blockIdx.x * 8 + group) * 128, items);
  for (float item : items) sum = sum * 3 + item;
  sum = WarpReduce<float, 16>(room[group]).Sum(sum);
  if (threadIdx.x % 16 == 0) out[blockIdx.x * 8 + group] = sum;
}

int main() {
  unsigned *in, *out;
  cudaMalloc(&in, 1 << 24), cudaMalloc(&out, 1 << 24);
  fill<<<1 << 14, 256>>>(in);
  scan<unsigned, 128, 8, BLOCK_LOAD_TRANSPOSE, BLOCK_SCAN_RAKING, BLOCK_STORE_TRANSPOSE><<<64, 128>>>(in, out);
  scan<double, 256, 5, BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_SCAN_WARP_SCANS, BLOCK_STORE_DIRECT><<<64, 256>>>((double*)in, (double*)out);
  scan<short, 96, 8, BLOCK_LOAD_VECTORIZE, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED><<<64, 96>>>((short*)in, (short*)out);
  reduce<unsigned, 256, BLOCK_REDUCE_RAKING><<<64, 256>>>(in, out);
  reduce<double, 200, BLOCK_REDUCE_WARP_REDUCTIONS><<<64, 200>>>((double*)in, (double*)out);
  reduce<float, 512, BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY><<<64, 512>>>((float*)in, (float*)out);
  heads<<<64, 192>>>((int*)in, (int*)out);
  sort<<<64, 128>>>(in, out);
  half_warps<<<64, 128>>>((float*)in, (float*)out);
  return cudaDeviceSynchronize();
}
