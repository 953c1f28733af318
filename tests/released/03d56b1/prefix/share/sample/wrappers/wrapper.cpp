#include "wrapper.h"

int wrapped() { return ANSWER() + WIDTH + sizeof GREETING; }
