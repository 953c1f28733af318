#include "sample.h"

int wrapped();
