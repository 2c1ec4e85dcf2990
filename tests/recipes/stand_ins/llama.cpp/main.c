#include <stdio.h>

const char *state(void);

int main(void) { return printf("usage: %s\n", state()) < 0; }
