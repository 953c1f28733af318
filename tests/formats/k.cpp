extern "C" int call() { return N + TILE; }
