#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>
#include <cudnn.h>
#include <cufft.h>
#include <curand.h>
#include <cusparse.h>
#include <nvrtc.h>

extern "C" int start(cublasHandle_t *blas, curandGenerator_t *random) {
  return CUDNN_MAJOR + cuInit(0) + cublasCreate(blas) +
         curandCreateGenerator(random, CURAND_RNG_PSEUDO_DEFAULT);
}
