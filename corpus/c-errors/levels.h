#define MAX_LEVEL 100
