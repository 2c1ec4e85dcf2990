__global__ void only_on_hopper(int *cell) { *cell = 90; }
