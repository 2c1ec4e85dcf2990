#include <cuda_runtime.h>

__global__ void fill(int *cell) { *cell = 1; }

extern "C" void launch(int *cell) { fill<<<1, 1>>>(cell); }
