"""The C++ that gives a variant one symbol for several architectures, and calls the code for the current device."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...base.c_text import c_string
from ...export.c.header import INCLUDES
from ...export.c.prototypes import prototype
from ...model.signature import Signature
from .architectures import best_first
from .drivers import TOO_OLD_A_DRIVER

if TYPE_CHECKING:
    from ...steps.compile.join import Dispatched

# It declares what it uses: CUDA's headers would take ten times as long to compile as all the rest.
_SUPPORT = """\
extern "C" {
int cudaGetDevice(int *device);
int cudaDeviceGetAttribute(int *value, int attribute, int device);
int cudaGetLastError();
int cudaFuncSetCacheConfig(const void *function, int preference);
void *dlopen(const char *file, int mode);
void *dlsym(void *library, const char *name);
}

namespace orchestrator_dispatch {
struct Latest {  // of one variant's calls in one thread
  const char *(*error)();
  char *refusal;
  bool is_refused;
};
struct Gpu {
  int device, capability, error;
};

static Gpu current() {
  static int known[64];
  Gpu gpu = {0, 0, 0};
  if ((gpu.error = cudaGetDevice(&gpu.device))) return gpu;
  if (gpu.device < 64 && (gpu.capability = __atomic_load_n(&known[gpu.device], __ATOMIC_RELAXED))) return gpu;
  int major = 0, minor = 0;
  if ((gpu.error = cudaDeviceGetAttribute(&major, 75, gpu.device))) return gpu;
  if ((gpu.error = cudaDeviceGetAttribute(&minor, 76, gpu.device))) return gpu;
  gpu.capability = 10 * major + minor;
  if (gpu.device < 64) __atomic_store_n(&known[gpu.device], gpu.capability, __ATOMIC_RELAXED);
  return gpu;
}

// From the driver: the runtime has the name only in a structure that differs between its releases.
static bool name_of(int device, char (&name)[256]) {
  void *driver = dlopen("libcuda.so.1", 1);
  if (!driver) return false;
  auto get = (int (*)(int *, int))dlsym(driver, "cuDeviceGet");
  auto get_name = (int (*)(char *, int, int))dlsym(driver, "cuDeviceGetName");
  return get && get_name && !get(&device, device) && !get_name(name, sizeof name, device);
}

__attribute__((cold, noinline)) static void refuse(Latest &latest, Gpu gpu, const char *label, const char *built) {
  const size_t room = __builtin_strlen(label) + __builtin_strlen(built) + 512;
  latest.is_refused = true;
  if (gpu.error) cudaGetLastError();
  if (!latest.refusal && !(latest.refusal = (char *)__builtin_malloc(room))) return;
  if (gpu.error) {
    const char *cause = orchestrator_cuda_failure(gpu.error);
    __builtin_snprintf(latest.refusal, room, "%s: no GPU can be used: %s", label, cause);
    return;
  }
  char name[256];
  if (!name_of(gpu.device, name)) __builtin_snprintf(name, sizeof name, "device %d", gpu.device);
  __builtin_snprintf(latest.refusal, room, "%s: there is no kernel image for this GPU, %s (sm_%d); it was built for %s",
                     label, name, gpu.capability, built);
}

// For a function with no status. Its caller looks at cudaGetLastError, which only a call that fails can set.
static inline void leave_an_error() { cudaFuncSetCacheConfig(nullptr, 0); }

static const char *error_of(const Latest &latest) {
  if (latest.is_refused) return latest.refusal ? latest.refusal : "there is no kernel image for this GPU";
  return latest.error ? latest.error() : "";
}
}  // namespace orchestrator_dispatch
"""


def dispatcher_source(variants: list[Dispatched]) -> str:
    lines = ["// Made by `orchestrate build`; do not edit.", INCLUDES, TOO_OLD_A_DRIVER, _SUPPORT]
    for number, each in enumerate(variants):
        latest, variant = f"orchestrator_latest{number}", each.variant
        lines += [f"static __thread orchestrator_dispatch::Latest {latest};", 'extern "C" {']
        lines += [f"const char *{stem}_last_error();" for stem in variant.stems.values()]
        for name, signature in {"call": each.interface.signature, **each.interface.exports}.items():
            lines += _function(each, name, signature, latest)
        lines += [
            f"const char *{variant.stem}_last_error() {{ return orchestrator_dispatch::error_of({latest}); }}",
            "}\n",
        ]
    return "\n".join(lines)


def _function(dispatched: Dispatched, name: str, signature: Signature, latest: str) -> Iterator[str]:
    variant = dispatched.variant
    numbered = [each._replace(name=f"argument{number}") for number, each in enumerate(signature.parameters)]
    signature = signature._replace(parameters=numbered)
    calls = {
        arch: f"{stem}_{name}({', '.join(each.name for each in numbered)})" for arch, stem in variant.stems.items()
    }
    yield from (prototype(signature, f"{stem}_{name}") + ";" for stem in variant.stems.values())
    yield prototype(signature, f"{variant.stem}_{name}") + " {"
    yield "  const orchestrator_dispatch::Gpu gpu = orchestrator_dispatch::current();"
    for arch in best_first(variant.stems):
        error = f"{variant.stems[arch.name]}_last_error" if dispatched.forms[arch.name].has_last_error else "nullptr"
        yield f"  if ({' || '.join(f'gpu.capability == {each}' for each in arch.capabilities)}) {{"
        yield f"    {latest}.error = {error}, {latest}.is_refused = false;"
        yield f"    return {calls[arch.name]};\n  }}"
    built = ", ".join(variant.stems)
    yield f"  orchestrator_dispatch::refuse({latest}, gpu, {c_string(variant.label)}, {c_string(built)});"
    if signature.returns != "int32_t":
        yield "  orchestrator_dispatch::leave_an_error();"
    yield f"  return {_no_result(signature.returns)};\n}}"


def _no_result(c_type: str) -> str:
    """Returns the value that is least likely to be taken for a success or a result."""
    if c_type.endswith("*"):
        return "nullptr"
    if c_type in ("float", "double", "long double"):
        return '__builtin_nan("")'
    return {"void": "", "bool": "false"}.get(c_type, f"({c_type})-1")
