// Computes (a + b + 1) * (a + b + 2) as a graph of four tasks, whose kernels are compiled now and loaded by id.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <orchestrator/runtime.hpp>
#include <vector>

enum FuncId { kAdd, kAddScalar, kMultiply };
using Tensor = std::vector<float>;
constexpr size_t kElements = 16 * 64;

struct Task {
  const char *name;
  FuncId func_id;
  std::vector<int64_t> args;
  std::vector<size_t> after;
  bool done = false;
};

int64_t argument(Tensor &tensor) { return reinterpret_cast<int64_t>(tensor.data()); }

int64_t argument(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

// Runs each task once those before it have run.
void run(std::vector<Task> &tasks, const orchestrator::KernelTable &table) {
  auto is_ready = [&](const Task &task) {
    return !task.done && std::all_of(task.after.begin(), task.after.end(), [&](size_t i) { return tasks[i].done; });
  };
  for (auto task = tasks.begin(); (task = std::find_if(tasks.begin(), tasks.end(), is_ready)) != tasks.end();) {
    std::printf("%s (func_id %d)\n", task->name, task->func_id);
    table.function<void(int64_t *args, void *stream)>(task->func_id)(task->args.data(), nullptr);
    task->done = true;
  }
}

int main(int count, char **words) {
  const std::string folder = count > 1 ? words[1] : "kernels";
  orchestrator::Options options;
  options.toolchain = "pto_sim";
  options.arch = "a3";
  options.core = "aiv";
  if (const char *python = std::getenv("ASCEND_PYTHON")) options.python = python;  // for its PTO headers

  orchestrator::KernelTable table;
  std::string object, error;
  if (table.compile_and_load(kAdd, folder + "/add.cpp", options, &error) ||
      table.compile_and_load(kAddScalar, folder + "/add_scalar.cpp", options, &error) ||
      // Or in two steps, as for an object that was compiled earlier.
      orchestrator::compile(folder + "/multiply.cpp", options, &object, &error) ||
      table.load(kMultiply, object, options, &error)) {
    std::fprintf(stderr, "%s\n", error.c_str());
    return 1;
  }

  Tensor a(kElements), b(kElements), c(kElements), d(kElements), e(kElements), f(kElements);
  for (size_t i = 0; i < kElements; ++i) a[i] = 2 + i % 13, b[i] = 3 + i / 64;
  std::vector<Task> tasks = {
      {"f = d * e", kMultiply, {argument(d), argument(e), argument(f)}, {1, 2}},
      {"d = c + 1", kAddScalar, {argument(c), argument(1.0f), argument(d)}, {3}},
      {"e = c + 2", kAddScalar, {argument(c), argument(2.0f), argument(e)}, {3}},
      {"c = a + b", kAdd, {argument(a), argument(b), argument(c)}, {}},
  };
  run(tasks, table);

  size_t right = 0;
  for (size_t i = 0; i < kElements; ++i) right += f[i] == (a[i] + b[i] + 1) * (a[i] + b[i] + 2);
  std::printf("f[0] = %g; %zu of %zu elements are right\n", f[0], right, kElements);
  return right == kElements ? 0 : 1;
}
