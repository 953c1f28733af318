"""The NVIDIA driver that a toolkit's code needs. A library has its own CUDA runtime, whichever one torch has."""

_OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}  # by the toolkit's major version


def oldest_driver(toolkit_major: int) -> int:
    """For a toolkit that is newer than the table, this is a lower bound."""
    return max((driver for major, driver in _OLDEST_DRIVER.items() if major <= toolkit_major), default=0)


# C++ that gives an error's message. The runtime's own for error 35 says neither which driver was found nor the fix.
# It names the runtime's functions by their symbols, so that it compiles with or without CUDA's headers.
TOO_OLD_A_DRIVER = """\
extern "C" {
const char *orchestrator_cuda_text(int error) __asm__("cudaGetErrorString");
int orchestrator_cuda_driver_version(int *version) __asm__("cudaDriverGetVersion");
}
static inline const char *orchestrator_cuda_explain(int error, char (&message)[256]) {
  int driver = 0;
  if (error != 35 || orchestrator_cuda_driver_version(&driver)) return orchestrator_cuda_text(error);
  if (!driver) return "this machine has no NVIDIA driver";
  __builtin_snprintf(message, sizeof message,
                     "this machine's NVIDIA driver is for CUDA %d.%d, and a later toolkit built these kernels. "
                     "Upgrade the driver, or build them with CUDA %d",
                     driver / 1000, driver % 1000 / 10, driver / 1000);
  return message;
}
// Each thread of a program gets this buffer, so code that every variant has brings its own.
static inline const char *orchestrator_cuda_failure(int error) {
  static __thread char message[256];
  return orchestrator_cuda_explain(error, message);
}
"""
