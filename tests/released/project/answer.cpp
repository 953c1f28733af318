extern "C" int run() { return 42; }
