int sum(int value) { return value; }
int sum_fast(int value) { return value; }
int sum_seed(int high, int low) { return high + low; }
