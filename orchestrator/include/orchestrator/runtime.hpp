// Compiles kernels at run time and loads them by func_id. C++17, header only; link with -ldl.
// Each function returns 0, or an Error with a message.
#pragma once

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

extern "C" char **environ;

namespace orchestrator {

enum Error {
  kCompileFailed = 1,  // the message is the compiler's output
  kBadRequest = 2,     // a file or a tool was not found, or an option or the id is wrong
  kCannotRun = 3,      // `orchestrate` itself
  kLoadFailed = 4,
  kUploadFailed = 5,
};

constexpr int kLastFuncId = 1023;

// As the options of `orchestrate compile`. An empty one takes its default.
struct Options {
  std::string toolchain = "host";
  std::string arch, core, entry, compiler, python, cache;
  std::vector<std::string> flags, include_dirs;
  std::vector<std::string> command = {"orchestrate"};  // found on PATH; or {"python3", "-m", "orchestrator"}
};

// The runtime's own way to put code on the device. It returns 0, and stores where the code went.
using Upload = std::function<int(int func_id, const uint8_t *code, size_t size, uint64_t *address)>;

namespace detail {

inline int fail(std::string *error, int code, std::string message) {
  if (error) *error = std::move(message);
  return code;
}

struct Descriptor {
  int number = -1;
  ~Descriptor() { reset(); }
  void reset() {
    if (number >= 0) close(std::exchange(number, -1));
  }
};

// False at the end of the file, with errno 0, or on an error.
inline bool read_some(int descriptor, std::string &text) {
  char buffer[16384];
  errno = 0;
  ssize_t size = read(descriptor, buffer, sizeof buffer);
  if (size > 0) text.append(buffer, static_cast<size_t>(size));
  return size > 0 || errno == EINTR;
}

// Runs a program, with no shell. Returns an errno; `status` stays as it is if the host ignores SIGCHLD.
inline int run(std::vector<std::string> words, std::string (&printed)[2], int &status) {
  Descriptor readers[2], writers[2];
  for (int i = 0; i < 2; ++i) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return errno;
    readers[i].number = ends[0];
    writers[i].number = ends[1];
  }
  std::vector<char *> arguments;
  for (std::string &word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 2; ++i) posix_spawn_file_actions_adddup2(&actions, writers[i].number, i + 1);
  posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
  pid_t child;
  int problem = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (problem) return problem;
  for (Descriptor &writer : writers) writer.reset();
  while (readers[0].number >= 0 || readers[1].number >= 0) {
    pollfd ready[2] = {{readers[0].number, POLLIN, 0}, {readers[1].number, POLLIN, 0}};
    if (poll(ready, 2, -1) < 0) continue;
    for (int i = 0; i < 2; ++i) {
      if (ready[i].revents && !read_some(ready[i].fd, printed[i])) readers[i].reset();
    }
  }
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return 0;
}

inline int emit(const char *kind, const std::string &file, const Options &options, std::string *path,
                std::string *error) {
  if (options.command.empty()) return fail(error, kBadRequest, "Options::command is empty");
  std::vector<std::string> words = options.command;
  words.insert(words.end(), {"compile", std::string("--emit=") + kind});
  auto add = [&](const char *option, const std::string &value) {
    if (!value.empty()) words.push_back(option + value);
  };
  add("--toolchain=", options.toolchain), add("--arch=", options.arch), add("--core=", options.core);
  add("--entry=", options.entry), add("--compiler=", options.compiler), add("--python=", options.python);
  add("--cache=", options.cache);
  for (const std::string &flag : options.flags) add("--flag=", flag);
  for (const std::string &folder : options.include_dirs) add("--include=", folder);
  words.insert(words.end(), {"--", file});
  std::string printed[2];
  int status = 0;
  if (int problem = run(words, printed, status)) {
    return fail(error, kCannotRun,
                "cannot run " + words[0] + ": " + strerror(problem) + "; put it on PATH, or set Options::command");
  }
  for (std::string &text : printed) {
    if (!text.empty() && text.back() == '\n') text.pop_back();
  }
  if (status == 0 && !printed[0].empty()) {
    if (path) *path = printed[0];
    return 0;
  }
  if (printed[1].rfind("error: ", 0) != 0) return fail(error, kCannotRun, words[0] + " failed: " + printed[1]);
  return fail(error, WIFEXITED(status) && WEXITSTATUS(status) == 2 ? kBadRequest : kCompileFailed, printed[1].substr(7));
}

template <class T>
bool read_at(const std::string &bytes, uint64_t offset, T &value) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof value) return false;
  memcpy(&value, bytes.data() + offset, sizeof value);
  return true;
}

// An ELF file's type and its sections by name. False if it is damaged.
inline bool read_elf(const std::string &bytes, int &type, std::map<std::string, std::string> &sections) {
  Elf64_Ehdr header;
  Elf64_Shdr names, section;
  if (!read_at(bytes, 0, header) || header.e_ident[EI_CLASS] != ELFCLASS64) return false;
  if (!read_at(bytes, header.e_shoff + header.e_shstrndx * sizeof names, names)) return false;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    if (!read_at(bytes, header.e_shoff + index * sizeof section, section)) return false;
    if (section.sh_type == SHT_NOBITS) continue;
    uint64_t name = names.sh_offset + section.sh_name;
    if (name >= bytes.size() || section.sh_offset > bytes.size()) return false;
    sections[bytes.c_str() + name] = bytes.substr(section.sh_offset, section.sh_size);
  }
  type = header.e_type;
  return true;
}

}  // namespace detail

// Gives the object's path. A request that was made before runs no compiler.
inline int compile(const std::string &source, const Options &options, std::string *object, std::string *error) {
  return detail::emit("object", source, options, object, error);
}

// With an `upload`, it holds device-only kernels (aicore). Without one, it loads kernels into this process (host,
// pto_sim, cuda), where they stay until the process ends. Any thread may use it.
class KernelTable {
 public:
  explicit KernelTable(Upload upload = nullptr) : upload_(std::move(upload)) {}

  int compile_and_load(int func_id, const std::string &source, Options options, std::string *error) {
    std::string file;
    if (int status = check_id(func_id, error)) return status;
    if (int status = detail::emit(upload_ ? "binary" : "shared", source, options, &file, error)) return status;
    options.entry.clear();  // it has been renamed
    return load(func_id, file, options, error);
  }

  // `file` is an object, a shared library or a device binary. Only an object for this process needs `orchestrate`.
  // The entry is `options.entry`, or else `<the file's stem>_call`. A failure leaves the id as it was.
  int load(int func_id, const std::string &file, const Options &options, std::string *error) {
    if (int status = check_id(func_id, error)) return status;
    std::string bytes;
    detail::Descriptor input{open(file.c_str(), O_RDONLY | O_CLOEXEC)};
    while (input.number >= 0 && detail::read_some(input.number, bytes)) {
    }
    if (errno == ENOENT) return detail::fail(error, kBadRequest, "the object " + file + " was not found");
    if (errno) return detail::fail(error, kBadRequest, "cannot read " + file + ": " + strerror(errno));
    int type = ET_NONE;
    std::map<std::string, std::string> sections;
    if (bytes.rfind(ELFMAG, 0) == 0 && !detail::read_elf(bytes, type, sections)) {
      return detail::fail(error, kLoadFailed, file + " is damaged or cut short; compile it again");
    }
    if (!upload_) return load_here(func_id, file, type, options, error);
    auto unlinked = sections.lower_bound(".text.");
    if (type == ET_REL && (sections.count(".rela.text") ||
                           (unlinked != sections.end() && unlinked->first.rfind(".text.", 0) == 0))) {
      return detail::fail(error, kLoadFailed, file + " is not linked; link it with `ld.lld -e kernel_entry`");
    }
    const std::string &code = type == ET_NONE ? bytes : sections[".text"];
    if (code.empty()) return detail::fail(error, kLoadFailed, file + " holds no code");
    uint64_t address = 0;
    if (int status = upload_(func_id, reinterpret_cast<const uint8_t *>(code.data()), code.size(), &address)) {
      return detail::fail(error, kUploadFailed, "uploading " + file + " failed with status " + std::to_string(status));
    }
    return store(func_id, address);
  }

  // On the device, or in this process. 0 if nothing has this id.
  uint64_t address(int func_id) const {
    std::lock_guard<std::mutex> guard(mutex_);
    auto found = addresses_.find(func_id);
    return found == addresses_.end() ? 0 : found->second;
  }

  // As in `table.function<void(int64_t *, void *)>(3)`. Null if nothing that this process can call has this id.
  template <class Signature>
  Signature *function(int func_id) const {
    return upload_ ? nullptr : reinterpret_cast<Signature *>(static_cast<uintptr_t>(address(func_id)));
  }

 private:
  static int check_id(int func_id, std::string *error) {
    if (func_id >= 0 && func_id <= kLastFuncId) return 0;
    return detail::fail(error, kBadRequest, "the func_id is " + std::to_string(func_id) + ", but must be from 0 to 1023");
  }

  int load_here(int func_id, std::string file, int type, const Options &options, std::string *error) {
    if (type == ET_REL) {
      if (int status = detail::emit("shared", file, options, &file, error)) return status;
    } else if (type != ET_DYN) {
      return detail::fail(error, kLoadFailed,
                          file + " is neither an object nor a shared library; a device binary needs an `upload`");
    }
    size_t start = file.rfind('/') + 1;
    std::string name = file.substr(start);
    std::string symbol = options.entry.empty() ? name.substr(0, name.rfind('.')) + "_call" : options.entry;
    // The loader answers a path that it has seen with the old library, so each load spells the path anew.
    std::string spelling = start ? file.substr(0, start) : "./";
    for (unsigned long number = next_number(); number; number /= 2) spelling += number % 2 ? "./" : ".//";
    void *library = dlopen((spelling + name).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) return detail::fail(error, kLoadFailed, dlerror());
    void *entry = dlsym(library, symbol.c_str());
    if (!entry) return detail::fail(error, kLoadFailed, file + " has no symbol " + symbol + "; set Options::entry");
    return store(func_id, reinterpret_cast<uintptr_t>(entry));
  }

  static unsigned long next_number() {
    static unsigned long count = 0;
    return __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
  }

  int store(int func_id, uint64_t address) {
    std::lock_guard<std::mutex> guard(mutex_);
    addresses_[func_id] = address;
    return 0;
  }

  Upload upload_;
  mutable std::mutex mutex_;
  std::map<int, uint64_t> addresses_;
};

}  // namespace orchestrator
