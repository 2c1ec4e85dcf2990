#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
  if (argc != 2 || strcmp(argv[1], "--version")) return 2;
  return puts("colibri-tui 2.2.0") < 0;
}
