// Searches one level of a family's tree. This is the twin of choice.py, in C++11 and with no library.
namespace {
namespace contract {

enum class Mode { exact, at_least, at_most, clamp };

template <class T> inline bool less(const T &a, const T &b) { return a < b; }
inline bool less(const char *a, const char *b) { return __builtin_strcmp(a, b) < 0; }

// Returns the first of these values that is not below `wanted`. It has no branch on the data to mispredict.
template <class T> inline int32_t lower_bound(const T *values, int32_t first, int32_t last, const T &wanted) {
  for (int32_t count = last - first; count > 1; count -= count / 2) {
    first += less(values[first + count / 2 - 1], wanted) * (count / 2);
  }
  return first + less(values[first], wanted);
}

// Calls `below` with the children of each node that serves, the nearest first. Returns the first leaf found, or -1.
template <class T, class Below>
inline int32_t search(Mode mode, const T *values, const int32_t *children, int32_t first, int32_t last, const T &wanted,
                      Below below) {
  const int32_t at = lower_bound(values, first, last, wanted);
  const bool is_equal = at != last && !less(wanted, values[at]);
  if (mode == Mode::exact) return is_equal ? below(children[at], children[at + 1]) : -1;
  int32_t found = -1;
  for (int32_t node = at; mode != Mode::at_most && found < 0 && node != last; ++node) {
    found = below(children[node], children[node + 1]);
  }
  for (int32_t node = at + is_equal; mode != Mode::at_least && found < 0 && node-- != first;) {
    found = below(children[node], children[node + 1]);
  }
  return found;
}

}  // namespace contract
}  // namespace
