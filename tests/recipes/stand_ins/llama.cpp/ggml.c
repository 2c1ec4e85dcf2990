const char *state(void) { return "unpatched"; }
