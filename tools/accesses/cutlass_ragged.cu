// CUTLASS on sizes that are no multiple of its tiles, with short main loops: -DVARIANT=0 to 6.
#include <cutlass/gemm/device/gemm.h>
#if VARIANT == 4
#include <cutlass/conv/device/implicit_gemm_convolution.h>
#include <cutlass/conv/kernel/default_conv2d_fprop.h>
#endif

using namespace cutlass;
using Row = layout::RowMajor;
using Column = layout::ColumnMajor;
using gemm::GemmShape;
template <typename T> using Scale = epilogue::thread::LinearCombination<T, 16 / sizeof(T), float, float>;
template <typename T, typename A, typename B, typename Arch, typename Block, typename Warp, typename Step>
using Tensor = gemm::device::Gemm<T, A, T, B, T, Row, float, arch::OpClassTensorOp, Arch, Block, Warp, Step, Scale<T>>;

int main() {
  char* memory;
  cudaMalloc(&memory, 1 << 28), cudaMemset(memory, 0, 1 << 28);
#if VARIANT != 4
  using Gemm = std::tuple_element_t<VARIANT, std::tuple<
      Tensor<half_t, Row, Row, arch::Sm75, GemmShape<128, 128, 32>, GemmShape<64, 64, 32>, GemmShape<16, 8, 8>>,
      Tensor<float, Row, Column, arch::Sm80, GemmShape<128, 128, 16>, GemmShape<64, 64, 16>, GemmShape<16, 8, 8>>,
      Tensor<bfloat16_t, Column, Column, arch::Sm80, GemmShape<64, 64, 64>, GemmShape<32, 32, 64>, GemmShape<16, 8, 16>>,
      gemm::device::Gemm<float, Column, float, Row, float, Column>, void,
      Tensor<half_t, Row, Column, arch::Sm80, GemmShape<128, 64, 32>, GemmShape<64, 32, 32>, GemmShape<16, 8, 16>>,
      Tensor<half_t, Column, Row, arch::Sm75, GemmShape<256, 128, 32>, GemmShape<64, 64, 32>, GemmShape<16, 8, 8>>>>;
  int m = VARIANT < 4 ? 4000 : 3000, n = VARIANT < 4 ? 2048 : 1280, k = VARIANT < 4 ? 768 : 1280;
  auto* in = (Gemm::ElementA*)memory;
  auto* out = (Gemm::ElementC*)(memory + (1 << 27));
  auto c = Gemm::LayoutC::packed({m, n});
  Gemm()({{m, n, k}, {in, Gemm::LayoutA::packed({m, k})}, {in, Gemm::LayoutB::packed({k, n})}, {out, c}, {out, c}, {1, VARIANT % 2}});
#else
  using Image = layout::TensorNHWC;
  using Conv = conv::device::ImplicitGemmConvolution<conv::kernel::DefaultConv2dFprop<
      half_t, Image, half_t, Image, half_t, Image, float, arch::OpClassTensorOp, arch::Sm80,
      GemmShape<128, 128, 64>, GemmShape<64, 64, 64>, GemmShape<16, 8, 16>, Scale<half_t>,
      gemm::threadblock::GemmIdentityThreadblockSwizzle<>, 3, arch::OpMultiplyAdd>::Kernel>;
  Tensor4DCoord image(16, 28, 28, 128), filter(128, 3, 3, 128);
  conv::Conv2dProblemSize size(image, filter, {1, 1, 1, 1}, {1, 1}, {1, 1}, image, conv::Mode::kCrossCorrelation, 1);
  auto *in = (half_t*)memory, *out = (half_t*)(memory + (1 << 27));
  Conv()({size, {in, Image::packed(image)}, {in, Image::packed(filter)}, {out, Image::packed(image)}, {out, Image::packed(image)}, {1, 0}});
#endif
  return cudaDeviceSynchronize();
}
