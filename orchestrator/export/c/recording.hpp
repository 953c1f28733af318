// Counts what a program asks for under `orchestrate record`, in the files that base/spool.py describes.
// The counters are in mapped files, so they outlive a kill. There is no lock, so threads and fork() are safe.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

namespace {
namespace recording {

inline const char *folder() {
  static const char *known;  // with no initialiser, which would need the C++ library's lock
  const char *path = __atomic_load_n(&known, __ATOMIC_ACQUIRE);
  if (!path) {
    if (!(path = getenv("ORCHESTRATOR_RECORD")) || !(path = strdup(path))) path = "";
    __atomic_store_n(&known, path, __ATOMIC_RELEASE);
  }
  return *path ? path : nullptr;
}

struct Entry {
  uint64_t count, size;
  char *text() { return reinterpret_cast<char *>(this + 1); }
};

struct Known {
  Known *next;
  Entry *entry;
};

inline uint64_t *new_segment(size_t bytes) {
  char path[4200];
  snprintf(path, sizeof path, "%s/XXXXXX", folder());
  const int file = mkstemp(path);
  if (file < 0) return nullptr;
  const bool has_room = !posix_fallocate(file, 0, bytes);  // or a full disk would be a SIGBUS
  void *memory = has_room ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  close(file);
  return memory == MAP_FAILED ? nullptr : static_cast<uint64_t *>(memory);
}

const size_t kSegment = 1 << 16, kSlot = 64, kLongest = 4000;

inline Entry *new_entry(const char *text, size_t size) {
  static uint64_t *current;  // its first word counts the bytes in use, for forked processes too
  const size_t needed = (sizeof(Entry) + size + kSlot - 1) / kSlot * kSlot;
  uint64_t *segment = __atomic_load_n(&current, __ATOMIC_ACQUIRE);
  size_t at = segment ? kSlot + __atomic_fetch_add(segment, needed, __ATOMIC_RELAXED) : kSegment;
  if (at + needed > kSegment) {
    if (!(segment = new_segment(kSegment))) return nullptr;
    *segment = needed, at = kSlot;
    __atomic_store_n(&current, segment, __ATOMIC_RELEASE);
  }
  Entry *entry = reinterpret_cast<Entry *>(reinterpret_cast<char *>(segment) + at);
  __atomic_store_n(&entry->size, size, __ATOMIC_SEQ_CST);
  memcpy(entry->text(), text, size);
  return entry;
}

// Two threads may each make an entry for one text. The reader adds them up.
inline void count(const char *text, size_t size) {
  static Known *buckets[1024];
  static bool has_failed;
  if (__atomic_load_n(&has_failed, __ATOMIC_RELAXED) || size > kLongest) return;
  uint64_t hash = 0;
  for (size_t at = 0; at < size; ++at) hash = hash * 31 + static_cast<unsigned char>(text[at]);
  Known **bucket = &buckets[hash % 1024], *known = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
  while (known && (known->entry->size != size || memcmp(known->entry->text(), text, size))) known = known->next;
  if (!known) {
    Entry *entry = new_entry(text, size);
    if (!entry || !(known = static_cast<Known *>(malloc(sizeof(Known))))) {
      __atomic_store_n(&has_failed, true, __ATOMIC_RELAXED);
      fprintf(stderr, "warning: orchestrate record cannot write in %s, so this process records no more\n", folder());
      return;
    }
    known->entry = entry, known->next = __atomic_load_n(bucket, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(bucket, &known->next, known, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
    }
  }
  __atomic_fetch_add(&known->entry->count, 1, __ATOMIC_RELEASE);
}

// One request as JSON. Names are identifiers, and need no escaping.
class Row {
 public:
  explicit Row(const char *kernel) { put("{\"kernel\":\""), put(kernel), put("\",\"row\":{"); }

  void add(const char *name, int64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", static_cast<long long>(value));
    start(name), put(digits);
  }

  void add(const char *name, bool value) { start(name), put(value ? "true" : "false"); }

  // By its bits, since the locale decides how printf writes a float.
  void add(const char *name, double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    start(name), put("{"), is_first_ = true, add("bits", bits), put("}");
  }

  void add(const char *name, const char *value) {
    start(name), put(value ? "\"" : "null");
    for (const char *at = value; at && *at; ++at) {
      char escaped[8] = {*at};
      if (*at == '"' || *at == '\\' || static_cast<unsigned char>(*at) < ' ') snprintf(escaped, 8, "\\u%04x", *at & 127);
      put(escaped);
    }
    put(value ? "\"" : "");
  }

  void count() { put("}}"), recording::count(text_, size_); }

 private:
  void start(const char *name) { put(is_first_ ? "\"" : ",\""), put(name), put("\":"), is_first_ = false; }

  void put(const char *text) {
    while (*text && size_ <= kLongest) text_[size_++] = *text++;
  }

  char text_[kLongest + 1];
  size_t size_ = 0;
  bool is_first_ = true;
};

}  // namespace recording
}  // namespace
