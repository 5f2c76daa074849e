// One of CUTLASS's matrix products: -DVARIANT=0 to 6.
#include <cutlass/gemm/device/gemm.h>

using namespace cutlass;
using Row = layout::RowMajor;
using Column = layout::ColumnMajor;
template <typename T, typename A, typename B, typename Out = T, typename Sum = float>
using Tensor = gemm::device::Gemm<T, A, T, B, Out, Row, Sum, arch::OpClassTensorOp, arch::Sm80>;
template <typename T, typename A, typename B> using Plain = gemm::device::Gemm<T, A, T, B, T, Row>;
using Gemm = std::tuple_element_t<VARIANT, std::tuple<
    Tensor<half_t, Row, Column>, Plain<float, Row, Row>, Tensor<double, Column, Row, double, double>,
    Tensor<half_t, Column, Row, float>, Plain<double, Column, Column>, Tensor<int8_t, Row, Column, int8_t, int>,
    Tensor<bfloat16_t, Row, Row>>>;

int main() {
  void* memory;
  int n = 1024, k = 8192;
  cudaMalloc(&memory, 1 << 28), cudaMemset(memory, 0, 1 << 28);
  auto* in = (Gemm::ElementA*)memory;
  auto* out = (Gemm::ElementC*)((char*)memory + (1 << 27));
  Gemm()({{n, n, k}, {in, Gemm::LayoutA::packed({n, k})}, {in, Gemm::LayoutB::packed({k, n})}, {out, n}, {out, n}, {1, 1}});
  return cudaDeviceSynchronize();
}
