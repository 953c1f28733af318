"""The C++ with which every entry that we write reports a failure."""

ERRORS = """\
enum { orchestrator_error_size = 1024 };
// Allocated at the first failure, or every thread's stack would have to hold room for every variant's message.
static __thread char *orchestrator_error;
[[maybe_unused]] static bool orchestrator_room() {
  if (!orchestrator_error) orchestrator_error = (char *)__builtin_malloc(orchestrator_error_size);
  return orchestrator_error;
}
extern "C" const char *get_last_error() { return orchestrator_error ? orchestrator_error : ""; }
extern "C" int init() { return 0; }
#define ORCHESTRATOR_FAIL(...) \\
  ((void)(orchestrator_room() && __builtin_snprintf(orchestrator_error, orchestrator_error_size, __VA_ARGS__)), -1)
"""
