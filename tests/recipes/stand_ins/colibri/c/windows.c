#include <omp.h>
#include <stdio.h>
#include <windows.h>

int main(void) {
  int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
  threads++;
  printf("%d threads\n", threads);
#ifdef LOADER
  if (!LoadLibraryA("coli_cuda.dll")) fputs("[CUDA] requested backend is unavailable\n", stderr);
#endif
  return 0;
}
