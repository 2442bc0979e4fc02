int lamp_count = 1; /* expect: conflicting-definition kbuild twin.c */
int default_level __attribute__((weak)) = 1;

int main(void) { return 0; }
