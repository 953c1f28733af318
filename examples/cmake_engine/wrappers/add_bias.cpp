#include "add_bias.h"

#include <stdexcept>
#include <string>

#include "engine_kernels.h"

void add_bias(std::vector<float> &x, const std::vector<float> &bias) {
  add_bias_fn kernel = ENGINE_ADD_BIAS_FIND(bias.size());
  if (kernel == nullptr) {
    std::string message = "add_bias has no variant for width=" + std::to_string(bias.size()) + "; it has";
    for (const add_bias_variant *variant = add_bias_variants(); variant->key; ++variant) {
      message += std::string(" [") + variant->description + "]";
    }
    throw std::invalid_argument(message + ". Extend " add_bias_origin);
  }
  if (x.size() % bias.size() != 0) throw std::invalid_argument("add_bias: x is not a whole number of rows");
  if (kernel(x.data(), const_cast<float *>(bias.data()), x.size() / bias.size()) != 0) {
    throw std::runtime_error("add_bias: the kernel failed");
  }
}
