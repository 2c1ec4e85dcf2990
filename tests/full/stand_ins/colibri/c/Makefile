CC = gcc
ARCH ?= native
CUDA_ARCH ?= native
CUDA_HOME ?= /usr/local/cuda
CFLAGS = -O2 -march=$(ARCH) -fopenmp -pthread
LIBS = -L$(CUDA_HOME)/lib64 -Wl,-rpath,$(CUDA_HOME)/lib64 -lcudart -lcublasLt -lcublas -lstdc++ -lm

ifeq ($(findstring mingw,$(shell $(CC) -dumpmachine))$(CUDA),)
$(error CUDA=1 is missing)
endif

colibri glm53: engine.c backend_cuda.o
	$(CC) $(CFLAGS) $^ -o $@ $(LIBS)

qwenimage: engine.c
	$(CC) $(CFLAGS) -DCPU_ONLY $^ -o $@ $(LIBS)

backend_cuda.o: ../kernel.cu
	"$(CUDA_HOME)/bin/nvcc" -arch=$(CUDA_ARCH) -c $< -o $@

colibri.exe: windows.c
	$(CC) $(CFLAGS) $(if $(CUDA_DLL),-DLOADER) $^ -o $@ -static -lpsapi $(EXTRA_LDFLAGS)
