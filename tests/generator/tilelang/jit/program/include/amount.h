extern "C" inline float amount() { return 7; }
