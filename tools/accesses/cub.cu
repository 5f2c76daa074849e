// CUB's device-wide algorithms, on a size that leaves a partial tile: -DVARIANT=0 to 4.
#include <cub/cub.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

__global__ void fill(unsigned* to) {
  unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  to[at] = at * 2654435761u;
}
struct Start {
  __host__ __device__ int operator()(int segment) const { return segment * 5001; }
};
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
#elif VARIANT == 2
  cub::DeviceSelect::Unique(scratch, bytes, in, out, count, n);
  cub::DeviceReduce::ArgMin(scratch, bytes, (float*)in, (float*)out, (long long*)count, n);
  cub::DeviceReduce::Min(scratch, bytes, (unsigned char*)in, (unsigned char*)out, n);
  cub::DeviceScan::InclusiveScan(scratch, bytes, (float*)in, (float*)out, cuda::maximum<>(), n);
  cub::DeviceScan::ExclusiveSumByKey(scratch, bytes, in, in + (1 << 22), out, n);
  cub::DeviceRadixSort::SortPairs(scratch, bytes, (short*)in, (short*)out, in, out + (1 << 22), 3000);
  cub::DeviceAdjacentDifference::SubtractRightCopy(scratch, bytes, (double*)in, (double*)out, n, cuda::std::minus<double>());
#elif VARIANT == 3
  auto starts = thrust::make_transform_iterator(thrust::make_counting_iterator(0), Start());
  cub::DeviceSegmentedReduce::Sum(scratch, bytes, (float*)in, (float*)out, 500, starts, starts + 1);
  cub::DeviceSelect::Flagged(scratch, bytes, in, (bool*)in, out, count, n);
  cub::DeviceScan::ExclusiveSum(scratch, bytes, (long long*)in, (long long*)out, n);
  cub::DeviceReduce::Sum(scratch, bytes, (double*)in, (double*)out, 70'001);
  cub::DeviceReduce::ReduceByKey(scratch, bytes, in, out, (float*)in, (float*)out + n, count, cuda::std::plus<>(), n);
  cub::DeviceTransform::Transform(in, out, n, cuda::std::negate<unsigned>());
#else
  cub::DeviceScan::InclusiveSum(scratch, bytes, (unsigned char*)in, (unsigned char*)out, n);
  cub::DeviceScan::InclusiveSumByKey(scratch, bytes, (short*)in, (double*)in, (double*)out, n);
  cub::DeviceReduce::Sum(scratch, bytes, (short*)in, (int*)out, n);
  cub::DeviceReduce::Max(scratch, bytes, (float*)in, (float*)out, 2'500);
  cub::DeviceRunLengthEncode::NonTrivialRuns(scratch, bytes, in, out, out + n, count, n);
  cub::DeviceAdjacentDifference::SubtractLeftCopy(scratch, bytes, (short*)in, (short*)out, n, cuda::std::minus<short>());
#endif
  return cudaDeviceSynchronize();
}
