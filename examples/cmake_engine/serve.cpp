// Usage: serve [WIDTH]
#include <exception>
#include <iostream>
#include <string>

#include "engine.h"

int main(int argc, char **argv) try {
  for (float value : forward(argc > 1 ? std::stoi(argv[1]) : 4)) std::cout << value << ' ';
  std::cout << '\n';
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
