#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>

template <typename Fn, size_t Fields>
struct Entry {
  std::array<int64_t, Fields> shape;
  const char *key;
  Fn *run;
};

template <typename Fn, size_t Fields, size_t Count>
Fn *dispatch(const char *family, const Entry<Fn, Fields> (&table)[Count], std::array<int64_t, Fields> shape) {
  std::string keys;
  for (const auto &entry : table) {
    if (entry.shape == shape) return entry.run;
    keys += std::string(" ") + entry.key;
  }
  throw std::invalid_argument(std::string(family) + " has no variant for this shape; it has" + keys);
}
