// CUB's device-wide algorithms, on a size that leaves a partial tile: -DVARIANT=0 to 2.
#include <cub/cub.cuh>

__global__ void fill(unsigned* to) {
  unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  to[at] = at * 2654435761u;
}
struct IsOdd {
  __device__ bool operator()(unsigned value) const { return value >> 9 & 1; }
};

int main() {
  unsigned *in, *out, *count;
  void* scratch;
  size_t bytes = 1 << 28;
  int n = 4'000'037;
  cudaMalloc(&in, 1 << 26), cudaMalloc(&out, 1 << 26), cudaMalloc(&count, 4096), cudaMalloc(&scratch, bytes);
  fill<<<1 << 16, 256>>>(in);
#if VARIANT == 0
  cub::DeviceReduce::Sum(scratch, bytes, in, out, n);
  cub::DeviceScan::ExclusiveSum(scratch, bytes, in, out, n);
  cub::DeviceScan::InclusiveSum(scratch, bytes, (double*)in, (double*)out, n);
  cub::DeviceSelect::If(scratch, bytes, in, out, count, n, IsOdd());
  cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, n);
  cub::DeviceHistogram::HistogramEven(scratch, bytes, (unsigned char*)in, count, 257, 0, 256, n);
#elif VARIANT == 1
  cub::DeviceMergeSort::SortKeysCopy(scratch, bytes, in, out, n, cuda::std::less<unsigned>());
  cub::DevicePartition::If(scratch, bytes, in, out, count, n, IsOdd());
  cub::DeviceScan::InclusiveSum(scratch, bytes, (short*)in, (short*)out, n);
  cub::DeviceReduce::Max(scratch, bytes, (long long*)in, (long long*)out, n);
  cub::DeviceRunLengthEncode::Encode(scratch, bytes, in, out, out + n, count, n);
  cub::DeviceAdjacentDifference::SubtractLeftCopy(scratch, bytes, in, out, n, cuda::std::minus<unsigned>());
#else
  cub::DeviceSelect::Unique(scratch, bytes, in, out, count, n);
  cub::DeviceReduce::ArgMin(scratch, bytes, (float*)in, (float*)out, (long long*)count, n);
  cub::DeviceReduce::Min(scratch, bytes, (unsigned char*)in, (unsigned char*)out, n);
  cub::DeviceScan::InclusiveScan(scratch, bytes, (float*)in, (float*)out, cuda::maximum<>(), n);
  cub::DeviceScan::ExclusiveSumByKey(scratch, bytes, in, in + (1 << 22), out, n);
  cub::DeviceRadixSort::SortPairs(scratch, bytes, (short*)in, (short*)out, in, out + (1 << 22), 3000);
  cub::DeviceAdjacentDifference::SubtractRightCopy(scratch, bytes, (double*)in, (double*)out, n, cuda::std::minus<double>());
#endif
  return cudaDeviceSynchronize();
}
