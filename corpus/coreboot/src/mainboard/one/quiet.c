int quiet;
