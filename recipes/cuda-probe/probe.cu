// Launches one kernel and prints what ran it, a `key: value` line for each fact.
// Exit code: 0 the kernel ran, 1 it did not, 3 there is no driver or no GPU.
#include <cstdio>
#include <cstring>

constexpr int kThreads = 64;
constexpr int kBuiltFor[] = {__CUDA_ARCH_LIST__};

__global__ void square(int *out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }

static void print_version(const char *key, int version) {
  std::printf("%s: %d.%d\n", key, version / 1000, version % 1000 / 10);
}

static void print_mapped_driver() {
  FILE *maps = std::fopen("/proc/self/maps", "r");
  if (!maps) return;
  char line[4400];
  while (std::fgets(line, sizeof line, maps)) {
    if (std::strstr(line, "/libcuda.so")) {
      std::printf("libcuda: %s", std::strchr(line, '/'));
      break;
    }
  }
  std::fclose(maps);
}

static bool failed(cudaError_t status) {
  if (status != cudaSuccess)
    std::printf("kernel: error %d (%s)\n", static_cast<int>(status), cudaGetErrorString(status));
  return status != cudaSuccess;
}

int main(int argc, char **argv) {
  std::printf("probe: built for sm_%d\n", kBuiltFor[0] / 10);
  print_version("runtime", CUDART_VERSION);
  if (argc > 1) {
    if (std::strcmp(argv[1], "--version") == 0) return 0;
    std::fputs("usage: cuda-probe [--version]\n", stderr);
    return 2;
  }

  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver) print_version("driver", driver);
  print_mapped_driver();

  cudaDeviceProp gpu;
  cudaError_t status = cudaGetDeviceProperties(&gpu, 0);
  if (failed(status)) return driver == 0 || status == cudaErrorNoDevice ? 3 : 1;
  std::printf("gpu: %s\ncompute capability: %d.%d\n", gpu.name, gpu.major, gpu.minor);

  int *on_gpu = nullptr;
  int result[kThreads] = {};
  if (failed(cudaMalloc(&on_gpu, sizeof result))) return 1;
  square<<<1, kThreads>>>(on_gpu);
  if (failed(cudaGetLastError())) return 1;
  if (failed(cudaMemcpy(result, on_gpu, sizeof result, cudaMemcpyDeviceToHost))) return 1;
  for (int i = 0; i < kThreads; ++i) {
    if (result[i] != i * i) {
      std::puts("kernel: wrong result");
      return 1;
    }
  }
  std::puts("kernel: ok");
}
