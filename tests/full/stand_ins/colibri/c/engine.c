#include <omp.h>

void launch(int *cell);

int main(int argc, char **argv) {
#ifndef CPU_ONLY
  if (argc > 1) launch(&argc);
#endif
  return omp_get_max_threads() < 1;
}
